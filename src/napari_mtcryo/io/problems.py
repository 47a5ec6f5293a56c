"""Put a file's name in front of whatever is wrong with it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from napari_mtcryo.core.errors import Cancelled, InputError


@contextmanager
def naming(path: Path | str) -> Iterator[None]:
    """Prefix the path to each InputError."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{path}: {error}") from error


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Turn whatever a library raises on a damaged file into an InputError."""
    try:
        yield
    except Exception as error:
        if isinstance(error, InputError | Cancelled | MemoryError) or (isinstance(error, OSError) and error.errno):
            raise
        cause = str(error).strip()[:200] or type(error).__name__
        raise InputError(f"this is not {kind}, or it is truncated or damaged ({cause}). Copy it again.") from error
