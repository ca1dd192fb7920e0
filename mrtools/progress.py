"""Progress updates, which travel as DEBUG records of the `mrtools.progress` logger."""

import logging
from typing import NamedTuple

logger = logging.getLogger(__name__)


class Progress(NamedTuple):
    stage: str
    completed: float
    total: float
    is_in_bytes: bool


def report_progress(stage: str, completed: float, total: float, is_in_bytes: bool = True) -> None:
    """Log an update. Handlers find it in the record's `progress` attribute."""
    progress = Progress(stage, completed, total, is_in_bytes)
    logger.debug("%s: %s of %s", stage, completed, total, extra={"progress": progress})
