"""Reading tables: which fields hold the text, the labels and the conversations."""
