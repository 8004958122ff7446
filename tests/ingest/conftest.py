import pytest

from bidsapp.cli.main import main


@pytest.fixture
def run_import(tmp_path, capsys):
    """`gliometry import` from tmp_path/source to tmp_path/bids. Returns all that it said."""

    def run(*options, source="source", code=0):
        arguments = ["import", tmp_path / source, tmp_path / "bids", "--nprocs", "1", *options]
        found = main([str(word) for word in arguments])
        said = "".join(capsys.readouterr())
        assert found == code, said
        assert "Traceback" not in said, said
        return said

    return run
