"""MRC volumes, with IMOD's rules for the sign of bytes and of the origin."""

import gzip
from pathlib import Path
from typing import Any

import numpy as np
from mrcfile.dtypes import HEADER_DTYPE
from numpy.typing import NDArray

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.progress import Progress
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.io.problems import parsing
from napari_mtcryo.io.voxels import PIECE_BYTES, Voxels, mapped, unpacked

_MODES = {0: "i1", 1: "i2", 2: "f4", 6: "u2", 12: "f2"}
_REFUSED_MODES = {3: "complex integers", 4: "complex numbers", 16: "RGB colours", 101: "4-bit values"}
_IMOD_STAMP, _IMOD_OFFSET = 1146047817, 152
_SIGNED_BYTES, _STANDARD_ORIGIN = 1, 4  # IMOD's flags
_LABEL = b"Written by mtcryo"


def open_mrc(path: Path, progress: Progress) -> Voxels:
    """Map an MRC file, in zyx order. A gzipped one is first unpacked to a temporary file."""
    with path.open("rb") as file:
        zipped = file.read(3) == b"\x1f\x8b\x08"
    with parsing("an MRC file"), gzip.open(path) if zipped else path.open("rb") as file:
        raw = file.read(HEADER_DTYPE.itemsize)
        header, order = _header(raw)
        stamp, flags = np.frombuffer(raw, order + "i4", 2, _IMOD_OFFSET).tolist()
        imod_flags = flags if stamp == _IMOD_STAMP else None
        unsigned = header["mode"] == 0 and not _bytes_are_signed(header, imod_flags)
        dtype = np.dtype("u1" if unsigned else order + _MODES[int(header["mode"])])
        shape, offset = _ints(header, "nz", "ny", "nx"), len(raw) + int(header["nsymbt"])
        if zipped:
            file.seek(offset)
            data = unpacked(iter(lambda: file.read(PIECE_BYTES), b""), dtype, shape, progress)
        else:
            data = mapped(path, dtype, shape, offset)

    axes = _ints(header, "maps", "mapr", "mapc")
    to_zyx = [axes.index(axis) for axis in (3, 2, 1)] if sorted(axes) == [1, 2, 3] else [0, 1, 2]
    data = data.transpose(to_zyx)
    voxel_angstrom = _voxel_angstrom(header, data.shape)
    origin = _zyx(header["origin"])
    if not (np.abs(origin) < 1e10).all():  # old files keep other things here
        origin = np.zeros(3)
    origin /= 1.0 if voxel_angstrom is None else voxel_angstrom
    if imod_flags is not None and not imod_flags & _STANDARD_ORIGIN:
        origin = 0.0 - origin
    elif imod_flags is None and not origin.any():
        origin = np.array(_ints(header, "nzstart", "nystart", "nxstart"), float)[to_zyx]
    imod_agrees = to_zyx == [0, 1, 2] and (imod_flags is not None or not origin.any())
    return Voxels(data, None if voxel_angstrom is None else voxel_angstrom / 10, origin, imod_agrees=imod_agrees)


def _header(raw: bytes) -> tuple[np.void, str]:
    """Return the header and its byte order. The machine stamp is often junk, so the sizes decide."""
    readings = []
    for order in "<>" if len(raw) == HEADER_DTYPE.itemsize else "":
        header = np.frombuffer(raw, HEADER_DTYPE.newbyteorder(order))[0]
        sizes = _ints(header, "nx", "ny", "nz")
        if min(sizes) > 0 and header["nsymbt"] >= 0 and int(header["mode"]) in _MODES | _REFUSED_MODES:
            readings.append((not 0 <= header["mapc"] <= 3, max(sizes), order, header))
    if not readings:
        raise InputError("it has no MRC header: the file is of another kind, empty or truncated. Check the file.")
    *_, order, header = min(readings)
    if content := _REFUSED_MODES.get(int(header["mode"])):
        raise InputError(f"it holds {content} (MRC mode {header['mode']}). Convert it to mode 0, 1, 2, 6 or 12.")
    return header, order


def _ints(header: np.void, *names: str) -> tuple[int, ...]:
    return tuple(int(header[name]) for name in names)


def _zyx(triple: np.void) -> NDArray[np.float64]:
    return np.array(triple.item()[::-1], float)


def _bytes_are_signed(header: np.void, imod_flags: int | None) -> bool:
    if imod_flags is not None:
        return bool(imod_flags & _SIGNED_BYTES)
    low, high = float(header["dmin"]), float(header["dmax"])
    if high < low:  # MRC2014's way to say that the range is unknown; its bytes are signed
        return True
    return low < 0 and (high < 128 or -low > high - 128)


def _voxel_angstrom(header: np.void, shape: tuple[int, ...]) -> NDArray[np.float64] | None:
    samples = np.array(_ints(header, "mz", "my", "mx"))
    voxel = _zyx(header["cella"]) / np.where(samples > 0, samples, shape)
    unset = ~(np.isfinite(voxel) & (voxel > 0)) | (voxel == 1)
    if unset[2]:
        return None
    return np.array([float(f"{size:.7g}") for size in np.where(unset, voxel[2], voxel)])  # the digits of a float32


def is_ours(path: Path) -> bool:
    """Say whether `write_mrc` wrote this file, and no other program has added its label since."""
    with path.open("rb") as file:
        raw = file.read(HEADER_DTYPE.itemsize).ljust(HEADER_DTYPE.itemsize)
    header = np.frombuffer(raw, HEADER_DTYPE.newbyteorder("<"))[0]
    return header["nlabl"] == 1 and header["label"][0] == _LABEL


def write_mrc(path: Path, volume: Volume) -> None:
    """Write MRC2014, a few slices at a time. Types that it lacks are widened, or become float32."""
    kind = np.dtype(volume.data.dtype).str[1:]
    mode = {name: mode for mode, name in _MODES.items()}.get({"b1": "i1", "u1": "i2"}.get(kind, kind), 2)
    nz, ny, nx = volume.shape
    step = max(1, PIECE_BYTES // (8 * ny * nx))
    summaries = []
    with path.open("wb") as file:
        file.seek(HEADER_DTYPE.itemsize)
        for z in range(0, nz, step):
            slab = np.ascontiguousarray(volume.data[z : z + step], "<" + _MODES[mode])
            file.write(slab.data)
            summaries.append((slab.size, slab.min(), slab.max(), slab.mean(dtype=float), slab.var(dtype=float)))
        file.seek(0)
        file.write(_new_header(volume, mode, np.array(summaries, float), path.suffix.lower() == ".mrcs"))


def _new_header(volume: Volume, mode: int, summaries: NDArray[np.float64], stack: bool) -> bytearray:
    sizes, lows, highs, means, variances = summaries.T
    mean = np.average(means, weights=sizes)
    statistics = lows.min(), highs.max(), mean, np.sqrt(np.average(variances + (means - mean) ** 2, weights=sizes))
    fields: dict[str, Any] = {
        **dict(zip(("nz", "ny", "nx", "mz", "my", "mx"), volume.shape * 2)),
        **dict(zip(("dmin", "dmax", "dmean", "rms"), statistics if np.isfinite(statistics).all() else (0, -1, -2, -1))),
        **{"mode": mode, "mapc": 1, "mapr": 2, "maps": 3, "ispg": 1, "nversion": 20141, "map": b"MAP "},
        "cella": tuple((volume.voxel_size_nm * volume.shape * 10)[::-1]),
        "cellb": (90, 90, 90),
        "origin": tuple(volume.origin_nm[::-1] * 10),
        "machst": (0x44, 0x44, 0, 0),
        "nlabl": 1,
        "label": [_LABEL] + [b""] * 9,
    }
    if stack:  # separate images rather than one volume
        fields |= {"ispg": 0, "mz": 1, "cella": (*fields["cella"][:2], volume.voxel_size_nm[0] * 10)}
    raw = bytearray(HEADER_DTYPE.itemsize)
    header = np.frombuffer(raw, HEADER_DTYPE.newbyteorder("<"))
    for name, value in fields.items():
        header[name] = value
    np.frombuffer(raw, "<i4", 2, _IMOD_OFFSET)[:] = _IMOD_STAMP, _SIGNED_BYTES | _STANDARD_ORIGIN
    return raw
