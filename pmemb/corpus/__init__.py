"""From files, tables and lists to token ids. `read.py` has the steps in order."""
