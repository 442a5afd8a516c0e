"""Tables with a row for each word, and the choice of rows."""
