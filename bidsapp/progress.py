"""Progress bars, on a terminal only."""

import sys
from collections.abc import Iterable
from typing import TypeVar

Item = TypeVar("Item")


def track(items: Iterable[Item], total: int, description: str) -> Iterable[Item]:
    if not sys.stderr.isatty():
        return items
    import rich.progress

    return rich.progress.track(items, description, total, transient=True)
