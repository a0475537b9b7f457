"""Readers of files. To add a format of documents or of tables, start in `registry.py`."""
