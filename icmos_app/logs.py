"""A rotating log of commands, faults and errors, for bug reports."""

import logging
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path

from icmos_app.preferences import state_folder

FILE_BYTES, OLDER_FILES = 1_000_000, 4
PACKAGES = ("icmos_app", "icmos_drivers")


def log_folder() -> Path:
    return state_folder() / "logs"


def start_logging() -> None:
    logging.raiseExceptions = False  # a full disk, or a second icmos on Windows, loses only lines
    handler = RotatingFileHandler(
        log_folder() / "icmos.log", "a", FILE_BYTES, OLDER_FILES, "utf-8", True, "backslashreplace"
    )
    handler.setFormatter(logging.Formatter("%(asctime)s %(process)d %(levelname)s %(message)s"))
    with suppress(OSError):
        log_folder().mkdir(parents=True, exist_ok=True)
    for package in PACKAGES:
        logger = logging.getLogger(package)
        logger.setLevel(logging.INFO)
        logger.addHandler(handler)
        logger.propagate = False
