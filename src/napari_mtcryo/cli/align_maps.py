"""`mtcryo align-maps`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from napari_mtcryo.cli.terminal import terminal

Length = Annotated[float | None, Parameter(validator=validators.Number(gte=0.1, lte=10_000))]


def align_maps(
    moving: Path,
    reference: Path,
    /,
    *,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    resolution_angstrom: Length = None,
    voxel_size_angstrom: Length = None,
    reference_voxel_size_angstrom: Length = None,
) -> None:
    """Align two maps over all poses and both hands, and give their correlation and Fourier shell correlation.

    Parameters
    ----------
    moving
        The map to move.
    reference
        The map that stays. Its box and voxel size may differ.
    output
        Write the moved map, on the reference's grid, to this MRC file.
    resolution_angstrom
        Cut both maps to this resolution before their correlation is taken.
    voxel_size_angstrom
        The moving map's voxel size, where its file has none or a wrong one.
    reference_voxel_size_angstrom
        The same for the reference.
    """
    from napari_mtcryo.workflows.align_maps import align_files

    sizes = voxel_size_angstrom, reference_voxel_size_angstrom
    with terminal() as progress:
        result = align_files(moving, reference, output, resolution_angstrom, sizes, progress)
    print("Resolution (Å)    FSC")
    for frequency, value in zip(result.frequencies_per_angstrom, result.shell_correlation):
        print(f"{1 / frequency:14.1f} {value:6.3f}")
    print(f"Correlation {result.correlation:.3f}, in the {'other' if result.mirrored else 'same'} hand.")
    for level in (0.5, 0.143):
        verb = "falls to" if (result.shell_correlation[1:] < level).any() else "is still above"
        print(f"The FSC {verb} {level} at {result.resolution_angstrom(level):.1f} Å.")
