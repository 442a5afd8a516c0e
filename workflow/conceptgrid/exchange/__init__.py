"""Files of the field's other tools."""
