from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """Return a function from a name to that public data file, which skips the test where the file is absent."""

    def find(name):
        path = Path(__file__).resolve().parents[2] / "shared" / "data" / name
        if not path.exists():
            pytest.skip(f"the public data file {name} is not beside this checkout")
        return path

    return find


@pytest.fixture
def mtcryo(capsys):
    """Return a function that runs the command in this process and gives its status, output and error text."""
    from napari_mtcryo.cli import main

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run
