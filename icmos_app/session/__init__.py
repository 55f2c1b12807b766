"""Recordings: sessions on disk, and the recorder that makes them."""
