"""Carries fields from a rig or a file to the screen or a file, one thread a stage."""
