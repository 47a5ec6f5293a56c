import gzip
import json
import struct
import subprocess
import sys
import tracemalloc
import zlib

import mrcfile
import numpy as np
import pytest
import tifffile
import zarr

from napari_mtcryo.core.errors import InputError, MissingVoxelSize
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.io import open_voxels, read_volume, write_volume

VOXELS = np.random.default_rng(0).integers(0, 256, (5, 6, 7)).astype(np.uint8)
STAMP = 1146047817


def mrc(path, data, voxel_angstrom=25, patches=(), extended=None, **fields):
    """Write with mrcfile, then overwrite bytes as other programs would have set them."""
    with mrcfile.new(path, data) as file:
        file.voxel_size = voxel_angstrom
        if extended is not None:
            file.set_extended_header(extended)
        for name, value in fields.items():
            file.header[name] = value
    content = bytearray(path.read_bytes())
    for at, raw in patches:
        content[at : at + len(raw)] = raw
    path.write_bytes(content)
    return path


def imod(flags):
    return [(152, struct.pack("<2i", STAMP, flags))]


@pytest.mark.parametrize(
    ("expected", "options"),
    [
        ((VOXELS - 128.0).astype("i1"), {}),
        ((VOXELS - 128.0).astype("i1"), {"patches": imod(1), "dmin": 0, "dmax": 255}),
        ((VOXELS - 128.0).astype("i1"), {"dmin": 0, "dmax": -1}),
        (VOXELS, {"patches": imod(0)}),
        (VOXELS, {"dmin": 0, "dmax": 255}),
        (VOXELS, {"dmin": -3, "dmax": 250}),
        ((VOXELS * 100.0 - 9000).astype(">i2"), {}),
        ((VOXELS * 100.0 - 9000).astype(">i2"), {"patches": [(208, bytes(8))]}),
        ((VOXELS * 250.0).astype("u2"), {}),
        ((VOXELS * 32.0 + 55000).astype("f2"), {}),
        (VOXELS.astype("f4"), {}),
        (VOXELS.astype("f4"), {"extended": np.ones(333, "u1")}),
        (VOXELS.astype("f4"), {"patches": [(208, b"junk\x44\x20\0\0")]}),
    ],
)
@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.filterwarnings("ignore:overflow", "ignore:Data array")
def test_each_form_of_mrc_gives_its_voxels(tmp_path, expected, options, zipped):
    path = mrc(tmp_path / "a.rec", expected.view("i1") if expected.dtype == "u1" else expected, **options)
    if zipped:
        (path := tmp_path / "A.REC.GZ").write_bytes(gzip.compress((tmp_path / "a.rec").read_bytes()))
    volume = read_volume(path)
    assert isinstance(volume.data, np.memmap) and not volume.data.flags.writeable
    np.testing.assert_array_equal(volume.data, expected)
    assert volume.voxel_size_nm.tolist() == [2.5] * 3


@pytest.mark.parametrize("axes", [(2, 1, 3), (3, 1, 2), (2, 3, 1), (1, 3, 2)])
def test_permuted_axes_come_out_as_zyx(tmp_path, axes):
    stored = np.ascontiguousarray(VOXELS.astype("f4").transpose([3 - axis for axis in axes[::-1]]))
    starts = dict(zip(("nxstart", "nystart", "nzstart"), (10 * axis for axis in axes)))
    cell = {"mx": 7, "my": 6, "mz": 5, "cella": (70, 120, 150)}
    volume = read_volume(mrc(tmp_path / "a.map", stored, **dict(zip(("mapc", "mapr", "maps"), axes)), **cell, **starts))
    np.testing.assert_array_equal(volume.data, VOXELS)
    assert volume.voxel_size_nm.tolist() == [3, 2, 1] and volume.origin_nm.tolist() == [90, 40, 10]


@pytest.mark.parametrize(("patches", "sign"), [((), 1), (imod(0), -1), (imod(4), 1)])
def test_the_origin_has_imods_sign_and_is_never_added_to_the_start(tmp_path, patches, sign):
    path = mrc(tmp_path / "a.mrc", VOXELS.astype("f4"), patches=patches, origin=(100, 200, 300), nxstart=9)
    np.testing.assert_allclose(read_volume(path).origin_nm, sign * np.array([30, 20, 10]))
    np.testing.assert_allclose(read_volume(path, 5.0).origin_nm, sign * np.array([60, 40, 20]))


@pytest.mark.parametrize("angstrom", [0, 1, 0.013, 1e9])
def test_an_unset_or_absurd_voxel_size_is_asked_for(tmp_path, angstrom):
    path = mrc(tmp_path / "a.mrc", VOXELS.astype("f4"), angstrom)
    with pytest.raises(MissingVoxelSize, match=r"a\.mrc.*--voxel-size-nm"):
        read_volume(path)
    assert read_volume(path, 2.0).voxel_size_nm.tolist() == [2, 2, 2]


@pytest.mark.parametrize(("mode", "word"), [(3, "complex"), (4, "complex"), (16, "RGB"), (101, "4-bit")])
def test_other_modes_are_refused_by_name(tmp_path, mode, word):
    with pytest.raises(InputError, match=word):
        read_volume(mrc(tmp_path / "a.mrc", VOXELS.astype("f4"), patches=[(12, struct.pack("<i", mode))]))


def test_a_petabyte_header_is_refused(tmp_path):
    path = mrc(tmp_path / "a.mrc", VOXELS.astype("f4"), patches=[(0, struct.pack("<3i", 10**5, 10**5, 25000))])
    (tmp_path / "a.mrc.gz").write_bytes(gzip.compress(path.read_bytes()))
    for name in ("a.mrc", "a.mrc.gz"):
        with pytest.raises(InputError, match="header claims"):
            read_volume(tmp_path / name)


@pytest.mark.parametrize("name", ["a.mrc", "a.mrc.gz", "a.tif", "a.am", "a.png", "a"])
@pytest.mark.parametrize("content", [b"", b"\x89PNG\r\n" + bytes(range(256)) * 9, b"line,x_nm,y_nm,z_nm\n" * 99])
def test_a_file_of_another_kind_is_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=rf"{name}: .*(no MRC header|not a)"):
        read_volume(tmp_path / name)


@pytest.mark.parametrize("share", [0.6, 0.8])
@pytest.mark.parametrize("kind", ["mrc", "gz", "tif", "imagej", "lzw", "am"])
def test_a_truncated_file_is_named(tmp_path, kind, share):
    voxels = np.random.default_rng(0).integers(0, 256, (9, 40, 40)).astype("u1")
    path = tmp_path / {"mrc": "a.mrc", "gz": "a.mrc.gz", "am": "a.am"}.get(kind, "a.tif")
    if path.suffix == ".tif":
        options = {"imagej": {"imagej": True}, "lzw": {"compression": "lzw", "metadata": None}}.get(kind, {})
        tifffile.imwrite(path, voxels, **options)
    elif kind == "am":
        lattice(path, voxels.tobytes(), shape=voxels.shape)
    else:
        mrcfile.new(path, voxels.view("i1"), compression="gzip" if kind == "gz" else None).close()
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(InputError, match="truncated"):
        read_volume(path, 1.0)


def test_mrcs_is_written_as_a_stack_of_images(tmp_path):
    write_volume(tmp_path / "a.mrcs", Volume(VOXELS, 0.5))
    with mrcfile.open(tmp_path / "a.mrcs") as file:
        assert file.is_image_stack() and file.voxel_size.item() == (5, 5, 5)


@pytest.mark.parametrize(("tag", "pages"), [("StripByteCounts", [1]), ("ImageWidth", range(5))])
def test_a_small_tiff_that_claims_gigabytes_is_refused_unread(tmp_path, tag, pages):
    tifffile.imwrite(tmp_path / "a.tif", VOXELS, compression="lzw", metadata=None)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as file:
        for page in pages:
            file.pages[page].tags[tag].overwrite(2**27, dtype="I")
    with pytest.raises(InputError, match=r"slices are missing|more than the limit"):
        read_volume(tmp_path / "a.tif", 1.0)


@pytest.mark.skipif(sys.platform == "win32", reason="needs sparse files")
def test_a_huge_file_is_not_loaded(tmp_path):
    patches = [(0, struct.pack("<3i", 4000, 4000, 1000)), (64, struct.pack("<3i", 1, 3, 2)), *imod(0)]
    with mrc(tmp_path / "a.mrc", VOXELS.view("i1"), patches=patches).open("rb+") as file:
        file.truncate(1024 + 16 * 10**9)
    tracemalloc.start()
    volume = read_volume(tmp_path / "a.mrc")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert volume.shape == (4000, 1000, 4000) and volume.data.dtype == np.uint8 and peak < 1e6
    (tmp_path / "a.mrc").unlink()


@pytest.mark.parametrize("dtype", ["u1", "?", ">i2", "f2", "f8"])
def test_written_volumes_are_valid_mrc(tmp_path, dtype, capsys):
    write_volume(tmp_path / "a.mrc", Volume(VOXELS.astype(dtype), (3, 2, 1), (-30, 20, 10)))
    assert dtype == "f2" or mrcfile.validate(tmp_path / "a.mrc", sys.stdout), capsys.readouterr().out
    with mrcfile.open(tmp_path / "a.mrc") as file:
        np.testing.assert_array_equal(file.data, VOXELS.astype(dtype))
        assert file.voxel_size.item() == (10, 20, 30) and file.header.origin.item() == (100, 200, -300)
    np.testing.assert_allclose(read_volume(tmp_path / "a.mrc").origin_nm, (-30, 20, 10))


@pytest.mark.parametrize(
    ("options", "voxel_nm"),
    [
        ({}, None),
        ({"resolution": (72, 72), "resolutionunit": "inch"}, None),
        ({"resolution": (4e6, 4e6), "resolutionunit": "centimeter", "byteorder": ">"}, (2.5, 2.5, 2.5)),
        ({"compression": "lzw", "tile": (16, 16)}, None),
        ({"imagej": True, "resolution": (400, 400), "metadata": {"unit": "\\u00B5m", "spacing": 0.005}}, (5, 2.5, 2.5)),
        ({"imagej": True, "resolution": (0.04, 0.04), "metadata": {"unit": "\\u00C5", "axes": "ZYX"}}, (2.5, 2.5, 2.5)),
        ({"ome": True, "metadata": {"axes": "ZYX", "PhysicalSizeX": 0.002, "PhysicalSizeZ": 0.003}}, (3, 2, 2)),
    ],
)
def test_tiff_and_its_voxel_size(tmp_path, options, voxel_nm):
    tifffile.imwrite(tmp_path / "a.tif", VOXELS.astype("u2"), **options)
    np.testing.assert_array_equal(open_voxels(tmp_path / "a.tif").data, VOXELS)
    if voxel_nm:
        np.testing.assert_allclose(read_volume(tmp_path / "a.tif").voxel_size_nm, voxel_nm)
    else:
        with pytest.raises(MissingVoxelSize, match="--voxel-size-nm"):
            read_volume(tmp_path / "a.tif")


def test_tiff_slices_written_one_by_one_are_a_stack_and_colours_are_refused(tmp_path):
    for plane in VOXELS:
        tifffile.imwrite(tmp_path / "a.tif", plane, append=True)
    np.testing.assert_array_equal(read_volume(tmp_path / "a.tif", 1).data, VOXELS)
    tifffile.imwrite(tmp_path / "one.tif", VOXELS[0])
    assert read_volume(tmp_path / "one.tif", 1).shape == (1, 6, 7)
    tifffile.imwrite(tmp_path / "rgb.tif", VOXELS[..., :3], photometric="rgb")
    with pytest.raises(InputError, match="colours"):
        read_volume(tmp_path / "rgb.tif", 1)


def lattice(path, data, form="BINARY-LITTLE-ENDIAN", kind="byte", codec="", units="", shape=(5, 6, 7)):
    path.write_bytes(
        f"# Avizo {form} 2.1\ndefine Lattice {shape[2]} {shape[1]} {shape[0]}\nParameters {{\n"
        ' History { BoundingBox 0 1 0 1 0 1, State "a \\" }\n@1\n {" }\n'
        f" BoundingBox 10 130 20 170 -40 120,\n {units}\n}}\n"
        f"Lattice {{ {kind} Data }} @1{codec and f'({codec},{len(data)})'}\n\n@1\n".encode("latin-1")
        + data
    )
    return path


def test_each_form_of_amira_lattice(tmp_path):
    flat, path = VOXELS.copy().ravel(), tmp_path / "a.am"
    flat[100:] = 200
    for data, options in [
        (flat.tobytes(), {}),
        (flat.astype(">i2").tobytes(), {"form": "BINARY", "kind": "short", "units": 'Units { Coordinates "Å" }'}),
        (zlib.compress(flat.astype("<f4").tobytes()), {"kind": "float", "codec": "HxZip"}),
        (bytes([128 + 100, *flat[:100], 110, 200, 0]), {"codec": "HxByteRLE"}),
        ("\r\n".join(map(str, flat)).encode(), {"form": "3D ASCII"}),
    ]:
        path = path.with_stem(path.stem + "a")  # Windows cannot overwrite the last one, which is mapped
        volume = read_volume(lattice(path, data, **options))
        np.testing.assert_array_equal(volume.data, flat.reshape(5, 6, 7))
        np.testing.assert_allclose([volume.voxel_size_nm, volume.origin_nm], [(4, 3, 2), (-4, 2, 1)])
    path = tmp_path / "nm.am"
    assert read_volume(lattice(path, flat.tobytes(), units='Units { Coordinates "nm" }')).voxel_size_nm[0] == 40


@pytest.mark.parametrize("version", [2, 3])
def test_ome_zarr_is_read_lazily_by_its_axes(tmp_path, version):
    group = zarr.open_group(tmp_path / "a.zarr", mode="w", zarr_format=version)
    group.create_array("0", data=VOXELS.transpose(1, 2, 0)[None], chunks=(1, 3, 7, 5))
    steps = [{"type": "scale", "scale": [1, 20, 10, 30]}, {"type": "translation", "translation": [0, 200, 100, 300]}]
    axes = [{"name": "c", "type": "channel"}, *({"name": name, "unit": "angstrom"} for name in "yxz")]
    image = {"multiscales": [{"axes": axes, "datasets": [{"path": "0", "coordinateTransformations": steps}]}]}
    group.attrs.update(image if version == 2 else {"ome": image})
    volume = read_volume(tmp_path / "a.zarr")
    np.testing.assert_allclose([volume.voxel_size_nm, volume.origin_nm], [(3, 2, 1), (30, 20, 10)])
    for key in (np.s_[:], 2, np.s_[1:4, 2, ::2], np.s_[..., 3]):
        np.testing.assert_array_equal(volume.data[key], VOXELS[key])

    (tmp_path / "a.zarr/0" / ("0.1.0.0" if version == 2 else "c/0/1/0/0")).write_bytes(b"junk")
    np.testing.assert_array_equal(read_volume(tmp_path / "a.zarr").data[:, :3], VOXELS[:, :3])
    with pytest.raises(InputError, match=r"a\.zarr.*damaged"):
        volume.data[:, 3:]
    with pytest.raises(InputError, match="not an OME-Zarr"):
        read_volume(tmp_path)


@pytest.mark.parametrize(
    ("name", "shape", "voxel_nm"),
    [
        ("am3D.am", (8, 256, 256), 9.28),
        ("LHMask.zip.am", (50, 50, 50), 0.14),
        ("test9.am", (284, 284, 284), 0.136),
        ("float16.mrc", (1, 64, 64), 0.3595),
        ("mrc3D.mrc", (78, 64, 32), 2.32),
        ("EMD-3001.map", (73, 25, 43), 0.0448),
    ],
)
def test_public_volumes(shared, name, shape, voxel_nm):
    volume = read_volume(shared(f"formats/{name}"))
    assert volume.shape == shape and volume.voxel_size_nm[2] == pytest.approx(voxel_nm, rel=1e-3)
    if name == "am3D.am":
        assert volume.origin_nm[0] == pytest.approx(13.92) and volume.data[0, 0, :2].tolist() == [0xBD, 0xB3]
    if name == "mrc3D.mrc":
        np.testing.assert_array_equal(volume.data, tifffile.imread(shared("formats/tif3D.tif")))
        np.testing.assert_array_equal(volume.data, read_volume(shared("formats/tif3D.tif"), 1).data)


def test_reading_mrc_and_writing_csv_import_no_heavy_library(tomogram):
    script = (
        "import sys, json; from napari_mtcryo import io; from napari_mtcryo.core.lines import Lines;"
        "io.read_volume(sys.argv[1]); io.write_lines(sys.argv[1] + '.csv', Lines.from_paths([[[0, 0, 0]]]));"
        "print(json.dumps(list(sys.modules)))"
    )
    loaded = json.loads(subprocess.run([sys.executable, "-c", script, tomogram], capture_output=True).stdout)
    assert not {"pandas", "scipy", "numba", "tifffile", "zarr", "starfile"} & set(loaded)
