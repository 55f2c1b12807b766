"""The files that the still enhancer reads and writes."""
