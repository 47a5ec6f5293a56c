"""`mtcryo compare`."""

from pathlib import Path

from napari_mtcryo.cli.terminal import terminal


def compare(found: Path, reference: Path, /, *, radius_nm: float = 10.0) -> None:
    """Say how far a tracing is from a reference."""
    from napari_mtcryo import analysis, io

    with terminal() as progress:
        result = analysis.compare(io.read_lines(found), io.read_lines(reference), radius_nm, progress)
    print(f"Missed: {result.missed:.1%} of the reference's length")
    print(f"False: {result.false:.1%} of the found length")
    print(f"Splits: {result.splits}\nMerges: {result.merges}\nRatio of line counts: {result.count_ratio:.2f}")
