"""Live colour night vision: the pipeline, files, lab measurements, window and command line."""

import logging

logging.getLogger(__name__).addHandler(logging.NullHandler())  # a script's logging is its own
