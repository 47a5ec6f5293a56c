"""Save layers from napari's File menu."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Image

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.gui.ask_options import ask, notifying
from napari_mtcryo.gui.layers import DOCUMENT
from napari_mtcryo.gui.lines import Document
from napari_mtcryo.gui.volumes import volume_of
from napari_mtcryo.gui.waiting import user_is_present
from napari_mtcryo.io import WriteOptions, write_lines, write_volume
from napari_mtcryo.io.files import refuse_overwriting

_PLACEMENT = ("name", "scale", "translate", "rotate", "shear", "affine", "units", "multiscale", "rgb")


def save_document(document: Document, path: Path) -> bool:
    """Write a document's lines in the format of the suffix. Return False if the user cancelled."""
    lines, suffix = document.lines, path.suffix.lower()

    def write(options: WriteOptions) -> bool:
        with notifying():
            write_lines(path, lines, document.record, options)
        if suffix != ".star":  # particles are not the lines themselves
            document.mark_saved(path, lines)
        return True

    fields = ["tomogram_name", "spacing_nm"] if suffix == ".star" else []
    if suffix in (".mod", ".star") and "tomogram" not in lines.metadata:
        fields = ["tomogram", "voxel_size_nm", *fields]
    if fields and user_is_present():
        return bool(ask(f"How should {path.name} be written?", WriteOptions, fields, write))
    return write(WriteOptions())


@contextmanager
def _loudly() -> Iterator[None]:
    """napari takes a writer's ValueError to mean that the layer is not for it, and silently saves nothing."""
    try:
        yield
    except InputError as error:
        raise OSError(str(error)) from error


@_loudly()
def write_lines_layer(path: str, data: Any, meta: dict[str, Any]) -> list[str]:
    if (document := meta["metadata"].get(DOCUMENT)) is None:
        raise InputError(f"The layer {meta['name']} holds vectors, not lines. Choose a layer of lines.")
    return [path] if save_document(document, Path(path)) else []


@_loudly()
def write_image_layer(path: str, data: Any, meta: dict[str, Any]) -> list[str]:
    volume = volume_of(Image(data, contrast_limits=(0, 1), **{key: meta[key] for key in _PLACEMENT}))
    if isinstance(volume.data, np.memmap) and isinstance(volume.data.filename, str | Path):
        refuse_overwriting(Path(path), [Path(volume.data.filename)])
    write_volume(path, volume)
    return [path]
