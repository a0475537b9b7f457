"""The design: the documents and their units, the formula, and the points that are asked about."""
