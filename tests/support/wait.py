"""Waiting for a condition instead of sleeping."""

import os
import time
from typing import Callable, Optional, TypeVar

T = TypeVar("T")

# Long enough for a badly overloaded machine. Only a failing test waits this long.
PATIENCE = float(os.environ.get("EDDY_PATIENCE", 60))


def wait_until(condition: Callable[[], Optional[T]], what: str = "the condition",
               timeout: float = PATIENCE) -> T:
    """Returns the first true value of `condition`."""
    deadline = time.monotonic() + timeout
    pause = 0.002
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.05)
    return value
