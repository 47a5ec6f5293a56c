"""Input that is just past a limit, or only claims to be, is refused by that limit's name."""

import json
import re

import numpy as np
import pytest

from napari_mtcryo import ClassAverages, InputError, Lines, Volume, io, workflows
from napari_mtcryo.core import limits
from napari_mtcryo.io.ome_zarr_writer import write_ome_zarr
from napari_mtcryo.io.settings import with_settings
from napari_mtcryo.tracing import TraceParameters

HEADER = "line,x_nm,y_nm,z_nm"
GRAPH = "# AmiraMesh ASCII\ndefine VERTEX 2\ndefine EDGE 1\ndefine POINT {}\n"


def refused(limit):
    return pytest.raises(InputError, match=re.escape(f"{limit.counted} are more than the limit of {limit.most:,}"))


@pytest.mark.parametrize(
    ("limit", "name", "text"),
    [
        (limits.POINTS, "a.am", GRAPH.format),
        (limits.ATTRIBUTES, "a.am", lambda n: GRAPH.format(2) + f"EDGE {{ int[{n}] a }} @1"),
        (limits.ATTRIBUTES, "a.csv", lambda n: HEADER + "".join(f",a{k}" for k in range(n))),
        (limits.ATTRIBUTES, "a.star", lambda n: "data_\nloop_\n" + "_a\n" * n),
        (limits.STAR_TABLES, "a.star", lambda n: "data_\n" * n),
        (limits.STEP_NM, "a.csv", lambda n: f"{HEADER}\n0,9e8,0,0\n1,0,0,0\n1,{n},0,0"),
        (limits.DISTANCE_NM, "a.csv", lambda n: f"{HEADER}\n1,0,-{n},0"),
        (
            limits.LABEL_CHARACTERS,
            "a.csv",
            lambda n: (
                f"{HEADER},label\n1,0,0,0,{'x' * 99_000}\n" + "".join(f"{k},0,0,0,\n" for k in range(2, n // 90_000))
            ),
        ),
    ],
)
def test_files_of_lines(tmp_path, limit, name, text):
    (tmp_path / name).write_text(text(limit.most + 1))
    with refused(limit):
        io.read_lines(tmp_path / name)


def test_what_stands_above_the_points(tmp_path):
    (tmp_path / "a.csv").write_text("title\n" * limits.TITLE_ROWS.most + HEADER)
    assert not io.read_lines(tmp_path / "a.csv")
    (tmp_path / "a.csv").write_text("title\n" * (limits.TITLE_ROWS.most + 1) + HEADER)
    with pytest.raises(InputError, match="at most 100 other rows"):
        io.read_lines(tmp_path / "a.csv")
    (tmp_path / "a.am").write_text(f'# AmiraMesh ASCII\nParameters {{ a "{"x" * limits.AMIRA_HEADER_BYTES.most}" }}')
    with pytest.raises(InputError, match="limit of 16 MB"):
        io.read_lines(tmp_path / "a.am")


def test_volumes(tmp_path):
    write_ome_zarr(tmp_path / "a.zarr", Volume(np.zeros((2, 2, 2), np.int8), 2))
    described = tmp_path / "a.zarr/0/.zarray"
    for key, cause in (("shape", "Bin it"), ("chunks", limits.ZARR_CHUNK_BYTES.counted)):
        described.write_text(json.dumps(json.loads(described.read_text()) | {key: [10**5] * 3}))
        with pytest.raises(InputError, match=cause):
            workflows.trace_file(tmp_path / "a.zarr", tmp_path / "a.csv")


def test_the_others(tmp_path, tomogram):
    with refused(limits.PARTICLES):
        io.write_lines(
            tmp_path / "a.star",
            Lines.from_paths([[[0, 0, 0], [0, 0, 5e8]]]),
            options=io.WriteOptions(tomogram=tomogram),
        )
    with refused(limits.SECTIONS):
        workflows.run([f"s{k}.mrc" for k in range(limits.SECTIONS.most + 1)], tmp_path / "project")
    with refused(limits.CLASSES):
        ClassAverages(np.broadcast_to(0, (limits.CLASSES.most + 1, 32, 32)), 0.3)
    (tmp_path / "a.toml").write_text("#" * (limits.SETTINGS_BYTES.most + 1))
    with refused(limits.SETTINGS_BYTES):
        with_settings(TraceParameters(), tmp_path / "a.toml", "trace")
