"""Paths and tables to records, and files of vectors."""
