"""A file for each way to fit the model."""
