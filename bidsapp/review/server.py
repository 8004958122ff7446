"""Listen on the loopback address, and open the browser."""

import errno
import logging
import os
import secrets
import socket
import sys
import threading
import webbrowser

import uvicorn

from bidsapp.dataset.names import folders
from bidsapp.derivatives.description import write_dataset_files
from bidsapp.derivatives.options import with_remembered_options
from bidsapp.errors import InputError
from bidsapp.review.app import make_app
from bidsapp.review.guard import Guard
from bidsapp.review.study import Study
from bidsapp.settings import Settings
from bidsapp.workflows.context import open_context

HOST = "127.0.0.1"
# The browser keeps unsaved work by port, so a restart should get the same one.
USUAL_PORT = 8547


def serve(settings: Settings, port: int | None, *, browser: bool) -> None:
    if not folders(settings.output_dir, "sub-"):
        raise InputError(f"{settings.output_dir}: no participant outputs; run the participant level first")
    if not set(folders(settings.output_dir, "sub-")) & set(folders(settings.bids_dir, "sub-")):
        raise InputError(f"{settings.output_dir} has none of the subjects of {settings.bids_dir}")
    with _listen(port) as listener, open_context(with_remembered_options(settings)) as context:
        write_dataset_files(settings.bids_dir, settings.output_dir)
        logging.getLogger("bidsapp.dataset.clinical").setLevel(logging.ERROR)  # the tables are read at every step
        token, port = secrets.token_urlsafe(32), listener.getsockname()[1]
        address = f"http://{HOST}:{port}/{token}/"
        # Not through the logger, since no file may hold the token.
        print(f"Review at {address}\nEnd with Ctrl-C.", flush=True)
        if browser and _has_screen():
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        app = Guard(make_app(Study(context), token), token, port)
        config = uvicorn.Config(
            app, log_level="warning", access_log=False, lifespan="off", ws="none", proxy_headers=False
        )
        uvicorn.Server(config).run([listener])


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server((HOST, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None and error.errno == errno.EADDRINUSE:
            return socket.create_server((HOST, 0))
        raise InputError(f"--port {port}: {os.strerror(error.errno or 0)}; choose another") from None


def _has_screen() -> bool:
    """Without one, a text browser would take over the terminal."""
    return sys.platform != "linux" or any(os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))
