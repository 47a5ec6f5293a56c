"""A small, sound file of each kind, and what to do with it."""

import gzip
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import starfile
import tifffile
import zarr

from napari_mtcryo import ClassAverages, Lines, Mark, Outline, Volume, io, simulate, workflows
from napari_mtcryo.io.autosave import Autosave, left_behind
from napari_mtcryo.io.line_options import Unplaced
from napari_mtcryo.io.ome_zarr_writer import write_ome_zarr
from napari_mtcryo.io.recognise import content_of
from napari_mtcryo.io.settings import with_settings
from napari_mtcryo.stitching import End
from napari_mtcryo.tracing import TraceParameters
from napari_mtcryo.workflows.project.viewing import view
from napari_mtcryo.workflows.stitch import Stored, write_decisions

VOLUME = Volume(np.arange(5 * 16 * 16, dtype=np.int16).reshape(5, 16, 16), 20.0, (5, -3, 2))
LINES = Lines.from_paths(
    [[[35, 20, 110], [40, 0, 140], [50, 30, 200]], [[60.5, 10.5, 150.25]], [[70, 50, 120], [45, 60, 250]]],
    attributes={"confidence": [0.75, np.nan, 0.5], "label": ["astral", "", "k fibre"]},
    end_attributes={"cut": [[True, False]] * 3, "polarity": [["minus", "plus"], ["", ""], ["", ""]]},
    point_attributes={"section": [0, 0, 1, 1, 2, 2]},
    marks=(Mark("Pole1", (55.0, 5.0, 105.0)),),
    outlines=(Outline.box((30, -40, 100), (77.5, 82.5, 275)),),
    metadata={"z_scale": 1.5, "colours": {"label": {"astral": [1.0, 0.5, 0.0]}}},
)


class Target(NamedTuple):
    file: Path
    """The one that is damaged."""
    use: Callable[[], object]
    share: float = 1.0
    """Of the number of cases."""
    writes: bool = False
    """Whether using it changes other files, which must then be put back."""


def targets(folder: Path) -> Iterator[tuple[str, Target]]:
    for kind in (_volumes, _lines, _classes, _others, _project):
        yield from kind(folder)


def _load(path: Path) -> None:
    content_of(path)
    voxels = io.open_voxels(path)
    for data in (voxels.placed(path).data, *voxels.coarser):
        np.asarray(data[:8, :64, :64])


def _volumes(folder: Path) -> Iterator[tuple[str, Target]]:
    io.write_volume(folder / "plain.mrc", VOLUME)
    (folder / "zipped.mrc.gz").write_bytes(gzip.compress((folder / "plain.mrc").read_bytes()))
    write = partial(tifffile.imwrite, data=VOLUME.data, resolution=(0.5, 0.5))
    write(folder / "imagej.tif", imagej=True, metadata={"unit": "nm", "spacing": 2, "axes": "ZYX"})
    write(folder / "ome.tif", ome=True, compression="zlib", metadata={"axes": "ZYX", "PhysicalSizeX": 0.002})
    lattice = (
        b'# AmiraMesh %s 2.1\ndefine Lattice 3 2 2\nParameters {\n Units { Coordinates "nm" }\n'
        b' BoundingBox 0 4 0 2 1 3,\n CoordType "uniform"\n}\nLattice { byte Data } @1%s\n\n@1\n%s\n'
    )
    zipped = zlib.compress(bytes(range(12)))
    for name, parts in {
        "raw": (b"BINARY", b"", bytes(range(12))),
        "text": (b"3D ASCII", b"", b"1 2 3\n" * 4),
        "zip": (b"BINARY-LITTLE-ENDIAN", b"(HxZip,%d)" % len(zipped), zipped),
        "runs": (b"BINARY-LITTLE-ENDIAN", b"(HxByteRLE,7)", bytes([8, 1, 132, 1, 2, 3, 4])),
    }.items():
        (folder / f"{name}.am").write_bytes(lattice % parts)
    for path in sorted(folder.iterdir()):
        yield f"volume-{path.name}", Target(path, partial(_load, path))
    write_ome_zarr(folder / "2.zarr", VOLUME)
    group = zarr.create_group(folder / "3.zarr", attributes={"ome": zarr.open(folder / "2.zarr").attrs.asdict()})
    group.create_array("0", data=VOLUME.data)
    for name in ("2.zarr/.zattrs", "2.zarr/0/.zarray", "2.zarr/0/0/0/0", "3.zarr/zarr.json", "3.zarr/0/zarr.json"):
        yield f"zarr-{name.replace('/', '-')}", Target(folder / name, partial(_load, folder / name[:6]), 0.5)


def _convert(lines: Lines, folder: Path) -> None:
    for suffix in io.LINE_SUFFIXES:
        with suppress(Unplaced):
            io.write_lines(folder / f"out{suffix}", lines, options=io.WriteOptions(spacing_nm=1e5))


def _lines(folder: Path) -> Iterator[tuple[str, Target]]:
    def use(path: Path, options: io.ReadOptions | None) -> None:
        content_of(path)
        _convert(io.read_lines(path, options), folder)

    lines, placed = io.on_tomogram(LINES, VOLUME, "TS_01"), io.ReadOptions(tomogram=folder / "plain.mrc")
    for name in ("a.csv", "a.am", "text.am", "a.mod", "a.star"):
        path, record = folder / f"lines-{name}", folder / f"lines-{name}.json"
        io.write_lines(path, lines, options=io.WriteOptions(amira_ascii=name == "text.am", spacing_nm=60))
        if name != "text.am":
            yield f"record-{name}", Target(record, partial(use, path, None), 0.5)
        record.unlink()
        yield path.name, Target(path, partial(use, path, placed if name == "a.star" else None))
    path = folder / "german.csv"
    path.write_bytes(b'Title\r\nID;X (nm);Y (nm);Z (nm);note\r\n1;1,5;1.002,5;3;"a;b"\r\n1;2;3;4;\r\n\r\n2;5;6;7;c\r\n')
    yield "lines-german.csv", Target(path, partial(use, path, None))
    path, columns = folder / "pixels.star", {f"rlnCoordinate{axis}": [1.0, 2, 3] for axis in "XYZ"}
    columns |= {f"rlnOrigin{axis}Angst": [0.5] * 3 for axis in "XYZ"} | {"rlnHelicalTubeID": [1] * 3}
    optics = pd.DataFrame({"rlnOpticsGroup": [1], "rlnTomoTiltSeriesPixelSize": [2.0]})
    starfile.write({"optics": optics, "particles": pd.DataFrame(columns).assign(rlnOpticsGroup=1)}, path)
    yield "lines-pixels.star", Target(path, partial(use, path, None))


def _classes(folder: Path) -> Iterator[tuple[str, Target]]:
    def use(path: Path) -> None:
        content = io.read_classes(path).content
        np.asarray(content.images if isinstance(content, ClassAverages) else content.read(np.arange(len(content))))

    io.write_volume(folder / "classes.mrcs", Volume(VOLUME.data, 0.3))
    names = [f"{number:06d}@classes.mrcs" for number in (1, 2, 3)]
    classes = pd.DataFrame({"rlnReferenceImage": names, "rlnClassDistribution": 0.3})
    general = {"rlnReferenceDimensionality": 2, "rlnPixelSize": 3.0}
    starfile.write({"model_general": general, "model_classes": classes}, folder / "model.star")
    optics = {"OpticsGroup": 1, "ImagePixelSize": 3, "Voltage": 300, "SphericalAberration": 2, "AmplitudeContrast": 0.1}
    particles = {"ImageName": names, "OpticsGroup": 1, "ClassNumber": 1, "AnglePsi": 30, "DefocusU": 2e4}
    tables = {"optics": pd.DataFrame([optics]), "particles": pd.DataFrame(particles)}
    starfile.write({name: table.add_prefix("rln") for name, table in tables.items()}, folder / "data.star")
    for name in ("classes.mrcs", "model.star", "data.star"):
        yield f"classes-{name}", Target(folder / name, partial(use, folder / name))


def _others(folder: Path) -> Iterator[tuple[str, Target]]:
    path = folder / "settings.toml"
    path.write_bytes(b'[trace]\npreset = "cryo"\nsensitivity = 0.5\nthreads = 2\n[measure]\ncentrosome = true\n')
    yield "settings", Target(path, partial(with_settings, TraceParameters(), path, "trace"))
    copy = Autosave(folder / "autosave")
    copy.write(io.on_tomogram(LINES, VOLUME, "TS_01"), "lines", None).result()
    copy.leave()
    yield "autosave", Target(copy.path, lambda: [_convert(f.read(), folder) for f in left_behind(copy.path.parent)])


def _project(folder: Path) -> Iterator[tuple[str, Target]]:
    section = simulate.stack.SECTION.model_copy(update={"seed": 3, "shape": (44, 176, 176), "tubes": 36})
    tomograms, project = [folder / "s1.mrc", folder / "s2.mrc"], folder / "project"
    for path, (volume, _) in zip(tomograms, simulate.serial_tomograms(2, section)):
        io.write_volume(path, volume)
    workflows.run(tomograms, project)
    solved = Stored.read(project / "stitched.csv").solve()
    refusal = solved.decision("no partner", End(0, solved.links[0].lower[0]))
    write_decisions(project / "stitched.decisions.json", [refusal])
    workflows.run([], project)

    def show() -> None:
        for level in view(project).levels[-1:]:
            np.asarray(level.data[:2, :64, :64])

    def again() -> None:
        workflows.run([], project)
        show()

    def solve() -> None:
        Stored.read(project / "stitched.csv").solve()

    yield "project-transforms", Target(project / "stitched.transforms.npz", show, 0.3)
    yield "project-decisions", Target(project / "stitched.decisions.json", solve, 0.2)
    yield "project-network-record", Target(project / "stitched.csv.json", solve, 0.2)
    for name in ("project.json", "run.json", "sections/s1.csv.json", ".mtcryo/stitch.json"):
        yield f"project-{Path(name).name}", Target(project / name, again, 0.1, writes=True)
