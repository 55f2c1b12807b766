"""Measurements of picture quality."""
