"""Turns frames into files that other programs open."""
