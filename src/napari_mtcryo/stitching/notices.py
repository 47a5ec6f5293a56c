"""What a person should know about a stitched stack, in words."""

from collections.abc import Iterator, Sequence

import numpy as np

from napari_mtcryo.core.transform import Transform
from napari_mtcryo.stitching.faces import Section
from napari_mtcryo.stitching.interfaces import Interface

_UNLIKE = 3.0  # sections of one ribbon do not differ in thickness by this factor


def notices(
    sections: Sequence[Section],
    interfaces: Sequence[Interface],
    transforms: Sequence[Transform],
    lost: int,
    cut_nm: float | None,
) -> list[str]:
    """Name untrusted interfaces, sections that were turned over, and the number of decisions that were `lost`."""
    found = [_unlinked(each) for each in interfaces if not each.trusted]
    breaks = [k + 1 for k, each in enumerate(interfaces) if not each.trusted]
    for run in np.split(np.arange(len(sections)), breaks):
        found += _turned([sections[k].name for k in run], [transforms[k] for k in run])
    thickest = max(sections, key=lambda section: section.thickness_nm)
    if cut_nm and thickest.surfaces and thickest.thickness_nm > 1.2 * cut_nm:
        found.append(
            f"{thickest.name} is {thickest.thickness_nm:.0f} nm thick, and was squeezed to the given {cut_nm:g} nm. "
            "The beam only thins a section, so check that number."
        )
    if lost:
        found.append(f"{lost} of the decisions could not be used, for want of the ends or neighbours that they name.")
    return found


def _unlinked(interface: Interface) -> str:
    said = f"{interface.name} were left unlinked, because {interface.verdict.doubt}."
    thin, thick = sorted((interface.below, interface.above), key=lambda section: section.thickness_nm)
    if thin.surfaces and thick.surfaces and thick.thickness_nm > _UNLIKE * thin.thickness_nm:
        said += (
            f" {thick.name} is {thick.thickness_nm:.0f} nm thick and {thin.name} {thin.thickness_nm:.0f} nm: "
            "check their units and voxel sizes."
        )
    return said


def _turned(names: Sequence[str], transforms: Sequence[Transform]) -> Iterator[str]:
    """Name those among linked sections that were turned over. If all were, the order is the likelier cause."""
    if len(names) > 1 and all(each.upside_down and not each.mirrors for each in transforms):
        yield (
            f"{names[0]} to {names[-1]} seem to be listed top first, and were all turned over to fit. "
            "Reverse their order to keep z as it is in the tomograms."
        )
        return
    for name, transform in zip(names, transforms):
        if transform.upside_down or transform.mirrors:
            how = "lay upside down" if transform.upside_down else "was a mirror image"
            hand = ", which inverts its hand" if transform.mirrors else ""
            yield f"{name} {how}, and was turned over to fit{hand}."
