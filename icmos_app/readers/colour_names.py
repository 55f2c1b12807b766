"""Tells red, green and blue from what a file calls its channels."""

import re
from collections.abc import Sequence

from icmos_drivers.field import Colour

COLOUR_WORD = re.compile(r"(?<![a-z])(red|green|blue|r|g|b)(?![a-z])")
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])")
_WAVELENGTH = re.compile(r"(\d{3})\s*nm")
_BANDS_NM = {
    Colour.BLUE: range(400, 495),
    Colour.GREEN: range(495, 590),
    Colour.RED: range(590, 701),
}
_PLACEHOLDER = re.compile(r"(c|ch|channel|default)?[\W\d_]*", re.IGNORECASE)


def colour_of(name: str) -> Colour | None:
    """From a name such as "Red", "B", "GreenFilter" or "630 nm"."""
    text = _WORD_BREAK.sub(" ", name).lower().strip()
    words = COLOUR_WORD.findall(text)
    letters = {word[0] for word in words if len(word) > 1} or set(words)
    if len(letters) == 1:
        return Colour("rgb".index(letters.pop()))
    if wavelength := _WAVELENGTH.fullmatch(text):
        return next((c for c, band in _BANDS_NM.items() if int(wavelength[1]) in band), None)
    return None


def colours_of(names: Sequence[str]) -> tuple[Colour, ...] | None:
    """The colours of three names, if they are one of each."""
    colours = tuple(colour for colour in map(colour_of, names) if colour is not None)
    return colours if len(names) == len(set(colours)) == 3 else None


def say_nothing(names: Sequence[str]) -> bool:
    """Whether they are only what a program makes up, such as "Channel 1"."""
    return all(map(_PLACEHOLDER.fullmatch, names))


def colours_shown(tints: Sequence[Sequence[int]]) -> tuple[Colour, ...] | None:
    """The colours that three channels are displayed in, if those are pure red, green and blue."""
    lit = ("".join(c for c, level in zip("rgb", tint, strict=True) if level) for tint in tints)
    return colours_of(list(lit))
