"""Jobs, their costs and their surroundings. It knows no feature."""
