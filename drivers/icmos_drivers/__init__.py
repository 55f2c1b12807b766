"""Cameras, filters and lamps, the sequencing that makes fields of them, and a simulated rig."""

import logging

logging.getLogger(__name__).addHandler(logging.NullHandler())  # a script's logging is its own
