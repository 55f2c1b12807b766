"""Errors whose message is written for the user."""


class ModelError(Exception):
    """A model, or the data to train one on, cannot be used."""
