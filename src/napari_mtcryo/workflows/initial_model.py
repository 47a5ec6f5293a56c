"""From a file of class averages to a folder with a map, poses, atoms and a picture."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from napari_mtcryo import abinitio, io
from napari_mtcryo.abinitio import InitialModel, InitialModelParameters
from napari_mtcryo.abinitio.parameters import SaveOptions
from napari_mtcryo.abinitio.result import grid_size
from napari_mtcryo.core.classes import BOX_RANGE, ClassAverages, Particles
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.progress import Progress, Step, part, silent
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.io.atoms import write_atoms
from napari_mtcryo.io.class_picture import write_pairs
from napari_mtcryo.io.class_stacks import image_names, read_classes
from napari_mtcryo.io.files import AnyPath, refuse_overwriting, replacing
from napari_mtcryo.io.orientations import write_orientations
from napari_mtcryo.io.problems import naming
from napari_mtcryo.io.record import FOLDER_RECORD, check_folder, refuse_unlisted, run_record, write_json
from napari_mtcryo.workflows.align_maps import read_map

log = logging.getLogger(__name__)

STACK = "classes.mrcs"
_ALWAYS = [
    "model.mrc",
    "model_other_hand.mrc",
    "spread.mrc",
    "orientations.star",
    "orientations_other_hand.star",
    "classes.png",
]
_SOMETIMES = ["atoms.cif", "atoms.pdb", STACK]


def initial_model_file(
    path: AnyPath,
    folder: AnyPath,
    parameters: InitialModelParameters | None = None,
    saving: SaveOptions | None = None,
    *,
    pixel_size_angstrom: float | None = None,
    chosen: Iterable[int] | None = None,
    start: AnyPath | None = None,
    prior: AnyPath | None = None,
    progress: Progress = silent,
) -> InitialModel:
    """Read classes, or deconvolve particles into them, build a model as `abinitio.initial_model` does, and save it."""
    parameters, saving = parameters or InitialModelParameters(), saving or SaveOptions()
    path, folder = Path(path), Path(folder)
    content, names, files = read_classes(path, pixel_size_angstrom)
    inputs, is_raw = [*files, *map(Path, filter(None, [start, prior]))], isinstance(content, Particles)
    _check(folder, inputs, saving, content.size, 10 * content.pixel_size_nm, is_raw)
    start_map, prior_map = (read_map(Path(each)) if each else None for each in (start, prior))
    begin = 0.3 * is_raw
    with naming(path):
        classes = as_classes(content, parameters, part(progress, 0, begin))
        model = abinitio.initial_model(
            classes, parameters, chosen=chosen, start=start_map, prior=prior_map, progress=part(progress, begin, 0.97)
        )
    progress(Step("Writing", 0.97))
    save_model(model, folder, classes if is_raw else names, parameters, saving, inputs)
    return model


def as_classes(
    content: ClassAverages | Particles, parameters: InitialModelParameters, progress: Progress
) -> ClassAverages:
    if isinstance(content, ClassAverages):
        return content
    return abinitio.deconvolve_particles(content, parameters.smoothness, progress, dark=parameters.contrast == "dark")


def _check(
    folder: Path, inputs: Sequence[Path], saving: SaveOptions, box: int, pixel_angstrom: float, with_stack: bool
) -> tuple[list[str], list[str]]:
    """Raise unless the results can be written. Return their names, and those of an earlier run that would remain."""
    earlier = check_folder(folder, "initial-model")
    names = [*_ALWAYS, f"atoms.{saving.atoms_format}"] + [STACK] * with_stack
    for name in names:
        refuse_overwriting(folder / name, inputs)
    refuse_unlisted(folder, names, earlier)
    size = saving.map_box or grid_size(box, pixel_angstrom, saving.map_pixel_size_angstrom)
    if not BOX_RANGE[0] <= size <= BOX_RANGE[1]:
        raise InputError(
            f"at that pixel size the map would be {size} voxels wide. Give --map-box, or another pixel size."
        )
    return names, [name for name in _SOMETIMES if name in earlier["report_files"] and name not in names]


def save_model(
    model: InitialModel,
    folder: Path,
    source: Sequence[str] | ClassAverages,
    parameters: InitialModelParameters,
    saving: SaveOptions | None = None,
    inputs: Sequence[Path] = (),
) -> None:
    """Write all files or none. `source` is RELION's name of each class, or classes that have no file and need one."""
    saving = saving or SaveOptions()
    names = image_names(folder / STACK, len(source)) if isinstance(source, ClassAverages) else source
    with_stack = isinstance(source, ClassAverages)
    files, left = _check(folder, inputs, saving, model.box, model.pixel_size_angstrom, with_stack)
    kept = [name for name in left if (folder / name).resolve() in {path.resolve() for path in inputs}]
    grid = saving.map_box, saving.map_pixel_size_angstrom
    remarks = [f"NOT SETTLED. {doubt}" for doubt in model.doubts]
    with ExitStack() as stack:
        # The record is put in place first, so that a run which is killed does not take its files for a person's.
        to = {name: stack.enter_context(replacing(folder / name)) for name in [*files, FOLDER_RECORD]}
        spread = model.spread_map(*grid)
        io.write_volume(to["spread.mrc"], spread)
        box, voxel_nm = spread.shape[0], float(spread.voxel_size_nm[0])
        for hand, one in (("", model), ("_other_hand", model.mirrored())):
            io.write_volume(to[f"model{hand}.mrc"], one.map(*grid))
            accuracies = one.uncertainty_deg, one.shift_uncertainty_angstrom
            used = [names[number] for number in one.used]
            write_orientations(
                to[f"orientations{hand}.star"], used, one.poses, accuracies, one.box, one.pixel_size_angstrom, remarks
            )
        write_atoms(to[f"atoms.{saving.atoms_format}"], model.atoms, box // 2 * voxel_nm)
        heading = ["Each class, centred, beside the map's projection, with the uncertainty of its pose.", *remarks]
        write_pairs(to["classes.png"], model.pairs, model.captions(), heading + model.set_aside_notes())
        if isinstance(source, ClassAverages):
            io.write_volume(to[STACK], Volume(source.images, source.pixel_size_nm))
        record = run_record("initial-model", inputs, parameters, _estimates(model, names), model.doubts)
        write_json(to[FOLDER_RECORD], record | {"report_files": sorted(files + kept)})
    for name in set(left) - set(kept):  # they would pass for this run's
        (folder / name).unlink(missing_ok=True)
    if box % 2:
        log.warning(
            "The map has the classes' odd box of %d voxels, and RELION needs an even one. Give --map-box for that.", box
        )
    if 10 * box * voxel_nm < model.diameter_angstrom:
        log.warning("The map's box is narrower than the particle, which is cut off. Give a larger --map-box.")


def _estimates(model: InitialModel, names: Sequence[str]) -> dict[str, Any]:
    uncertainty = {
        number: angle for number, angle in zip(model.used.tolist(), model.uncertainty_deg) if np.isfinite(angle)
    }
    return {
        "settled": model.settled,
        "pixel_size_angstrom": model.pixel_size_angstrom,
        "inverted": model.inverted,
        "diameter_angstrom": model.diameter_angstrom,
        "atoms": len(model.atoms),
        "atom_size_angstrom": 10 * model.atoms.sigma_nm,
        "samples": len(model.ensemble),
        "coverage": model.coverage,
        "starts": [start._asdict() for start in model.starts],
        "classes": [
            {
                "image": name,
                "set_aside": model.set_aside.get(number),
                "likeness": model.likeness.get(number),
                "uncertainty_deg": uncertainty.get(number),
            }
            for number, name in enumerate(names)
        ],
    }
