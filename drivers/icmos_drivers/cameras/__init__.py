"""Cameras, through GenICam."""
