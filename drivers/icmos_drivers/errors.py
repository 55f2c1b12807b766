"""Errors whose message is written for the user."""


class RigError(Exception):
    """A device, or the description of one, cannot be used."""


class DoubtError(RigError):
    """The devices answer, but colours are no longer certain, so the stream must start again."""
