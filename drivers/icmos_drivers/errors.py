"""Errors whose message is written for the user."""


class RigError(Exception):
    """A device, or the description of one, cannot be used."""
