import csv
import subprocess
import sys
from pathlib import Path

RUN = Path(__file__).parents[1] / "run.py"


def command(*arguments):
    return [sys.executable, str(RUN), *map(str, arguments)]


def gliometry(*arguments, code=0, **options):
    """Run the command as a user would, check its exit code, and return what it logged."""
    result = subprocess.run(command(*arguments), capture_output=True, text=True, **options)
    assert result.returncode == code, result.stderr
    assert "Traceback" not in result.stderr, result.stderr
    return result.stdout + result.stderr


def run(*words):
    """The command in this process, which is quicker. Returns its exit code."""
    from bidsapp.cli.main import main

    return main(list(map(str, words)))


def read_tsv(path):
    with Path(path).open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream, delimiter="\t"))


def write_text_table(path, *lines):
    """Each line's cells are separated by spaces."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join("\t".join(line.split()) + "\n" for line in lines))
    return path


def snapshot(root):
    """The bytes of every file under a folder, but for logs."""
    paths = (path for path in sorted(root.rglob("*")) if path.is_file())
    return {
        str(path.relative_to(root)): path.read_bytes() for path in paths if "logs" not in path.relative_to(root).parts
    }
