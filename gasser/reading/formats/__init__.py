"""One module for each file format. `choose.py` detects a file's format and calls its reader."""
