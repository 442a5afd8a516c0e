"""What each concept holds: its words, examples, name and place on the map."""
