"""Files that ship with the product."""

from pathlib import Path

WEIGHTS = Path(__file__).parent / "weights"
RIGS = Path(__file__).parent / "rigs"
