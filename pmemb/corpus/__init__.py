"""Files and tables to token ids."""
