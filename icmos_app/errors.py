"""Errors whose message is written for the user."""

from icmos_drivers.errors import RigError
from icmos_models.errors import ModelError


class InputError(Exception):
    """A file or a setting cannot be used."""


USER_ERRORS = (InputError, ModelError, RigError, OSError)


def explain(error: BaseException) -> str:
    """One line that names the cause."""
    if isinstance(error, OSError) and error.strerror:
        text = f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    elif isinstance(error, USER_ERRORS):
        text = str(error)
    elif isinstance(error, MemoryError):
        text = "The computer has run out of memory."
    else:
        text = f"Unexpected {type(error).__name__}: {error}"
    return " ".join(text.split())
