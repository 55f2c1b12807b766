"""Errors whose message is written for the user."""

from collections.abc import Callable
from typing import Self

from icmos_drivers.errors import RigError
from icmos_models.errors import ModelError

Tell = Callable[[str], None]  # takes a message that is no error


class Hinted(str):
    """A message that ends in a hint about the command line, which only the commands show."""

    plain: str

    def __new__(cls, plain: str, hint: str = "") -> Self:
        message = super().__new__(cls, f"{plain} {hint}".strip())
        message.plain = plain
        return message


def without_hint(message: object) -> str:
    return message.plain if isinstance(message, Hinted) else str(message)


class InputError(Exception):
    """A file or a setting cannot be used."""


USER_ERRORS = (InputError, ModelError, RigError, OSError)


def explain(error: BaseException, with_hint: bool = False) -> str:
    """One line that names the cause."""
    if isinstance(error, OSError) and error.strerror:
        text = f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    elif isinstance(error, InputError) and not with_hint:
        text = without_hint(error.args[0])
    elif isinstance(error, USER_ERRORS):
        text = str(error)
    elif isinstance(error, MemoryError):
        text = "The computer has run out of memory."
    else:
        text = f"Unexpected {type(error).__name__}: {error}"
    return " ".join(text.split())
