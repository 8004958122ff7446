"""Time one exam under this checkout and under another, in alternate runs.

python benchmarks/speed_against.py OTHER_CHECKOUT BIDS_DIR [RUNS]
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def seconds(checkout: Path, bids: Path) -> float:
    with tempfile.TemporaryDirectory() as out:
        began = time.perf_counter()
        command = [sys.executable, "-m", "bidsapp", bids.resolve(), out, "participant", "--device", "cpu"]
        subprocess.run(command, cwd=checkout, check=True, capture_output=True)
        return time.perf_counter() - began


def main(other: Path, bids: Path, runs: int) -> None:
    pairs = [(seconds(other, bids), seconds(Path(__file__).parents[1], bids)) for _ in range(runs)]
    print("seconds, other and this:", [(round(theirs, 2), round(ours, 2)) for theirs, ours in pairs])
    theirs, ours = map(statistics.median, zip(*pairs))
    print(f"medians {theirs:.2f} and {ours:.2f} s: {theirs / ours:.2f} times as fast")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]) if sys.argv[3:] else 5)
