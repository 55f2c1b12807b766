"""How icmos signs the files that it writes."""

from importlib.metadata import version

SOFTWARE = f"icmos {version('icmos')}"
