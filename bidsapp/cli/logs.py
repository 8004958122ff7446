"""Where the commands log to."""

import logging
import os
import sys
import time
from pathlib import Path

LINE = logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S")


def start_logging() -> None:
    if sys.stderr.isatty():
        import rich
        from rich.logging import RichHandler

        rich.reconfigure(stderr=True)
        handler: logging.Handler = RichHandler(show_path=False)
    else:
        handler = logging.StreamHandler()
        handler.setFormatter(LINE)
    # It warns twice if the home folder is read-only, as on a cluster, and then works as well as ever.
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    logger = logging.getLogger("bidsapp")
    logger.handlers = [handler]
    logger.setLevel(logging.INFO)
    logger.propagate = False


def log_to_folder(folder: Path, name: str) -> None:
    """Each job has its own file."""
    folder.mkdir(parents=True, exist_ok=True)
    handler = logging.FileHandler(
        folder / f"{time.strftime('%Y%m%d-%H%M%S')}_{name}_{os.getpid()}.log", encoding="utf-8"
    )
    handler.setFormatter(LINE)
    logging.getLogger("bidsapp").addHandler(handler)
