import shutil
import signal
import subprocess
from contextlib import ExitStack

import pytest
from helpers import command, run
from small_cohort import LEFT, RIGHT, add_series, arguments

from bidsapp.demo.phantom import Tumor


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """sub-01 has a second lesion, and so PD, at its second visit."""
    root = tmp_path_factory.mktemp("review")
    first = Tumor(LEFT, 15, 22)
    add_series(root, "sub-01", (0, first), (90, first, Tumor(RIGHT, 10, 14)))
    add_series(root, "sub-02", (0, first))
    assert run(*arguments(root), "--rano", "2010") == 0
    assert run(*arguments(root, "group"), "--rano", "2010", "--landmark-days", "100") == 0
    return root


@pytest.fixture
def root(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy")


class Server:
    def __init__(self, root, port=0):
        words = command("review", root / "bids", root / "out", "--no-browser", "--port", port)
        self.process = subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        self.address = self.process.stdout.readline().split()[-1]
        self.port = int(self.address.split("/")[2].partition(":")[2])

    def stop(self):
        if self.process.poll() is None:
            self.process.send_signal(signal.SIGINT)
            assert "Traceback" not in self.process.communicate(timeout=60)[1]


@pytest.fixture
def serve():
    with ExitStack() as stack:

        def start(*arguments):
            server = Server(*arguments)
            stack.callback(server.stop)
            return server

        yield start
