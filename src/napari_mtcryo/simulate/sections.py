"""Serial sections with known links: a network is cut, and each section is distorted and traced imperfectly."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from scipy import ndimage

from napari_mtcryo.core.geometry import unit
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.parameters import Parameters

Points = NDArray[np.float64]
_STEP_NM = 16.0
_SPACING_NM = 42.0  # of neighbours in a bundle or a sheet


class Series(Parameters):
    """What is cut, and what happens to each section."""

    seed: int = 0
    layout: Literal["bundles", "aster", "scattered", "sheet"] = "bundles"
    sections: int = Field(3, ge=1)
    tubes: int = Field(300, ge=1, description="About how many tubes cross each interface.")
    width_nm: float = Field(3500.0, gt=0, description="Of the network. A sheet's follows from its tubes.")
    elevation_deg: float = Field(30.0, ge=5, le=90, description="The usual angle of the tubes to the sections.")
    thickness_nm: float = Field(250.0, ge=40)
    knife_loss_nm: float = Field(15.0, ge=0)
    compression: float = Field(0.05, ge=0, lt=0.5, description="Along the knife's stroke, whose direction varies.")
    warp_nm: float = Field(25.0, ge=0, description="Over about a micrometre.")
    local_warp_nm: float = Field(5.0, ge=0, description="Over about 200 nm.")
    tilt_deg: float = Field(0.0, ge=0, le=15)
    bow_nm: float = Field(0.0, description="How far the middle of a section sags.")
    shrinkage: float = Field(0.0, ge=0, lt=0.8, description="The thickness lost in the beam, on average.")
    turned: bool = Field(True, description="Whether each section lies at a random angle.")
    overlap: float = Field(1.0, gt=0, le=1, description="The share of a tomogram's area that the next one shows too.")
    jitter_nm: float = Field(2.0, ge=0)
    short_nm: float = Field(10.0, ge=0, description="The mean length by which a trace stops before the face.")
    missed: float = Field(0.03, ge=0, le=1)
    false: float = Field(0.03, ge=0, le=1)


class CutNetwork(NamedTuple):
    sections: tuple[Lines, ...]
    links: frozenset[tuple[int, int, int]]
    """The lower section, the id of a line in it, and the id of the line that continues it in the next."""
    true_sections: tuple[Lines, ...]
    """The same lines, point for point, where they were before any distortion."""

    def tips(self, section: int) -> dict[int, int]:
        """Return the upper tip that continues each lower one: twice a line's id, plus one for its last point."""
        lower, upper = self.true_sections[section : section + 2]
        pairs = {}
        for _, a, b in sorted(link for link in self.links if link[0] == section):
            apart = np.linalg.norm(lower.paths[a][[0, -1], None] - upper.paths[b][[0, -1]], axis=2)
            i, j = divmod(int(apart.argmin()), 2)
            pairs[2 * a + i] = 2 * b + j
        return pairs


def serial_sections(series: Series | None = None) -> CutNetwork:
    series = series or Series()
    rng = np.random.default_rng(series.seed)
    tubes = _sheet(rng, series) if series.layout == "sheet" else _free_tubes(rng, series)
    sections, true_sections, pieces = [], [], []
    for number in range(series.sections):
        lines, origins = _traced(rng, series, tubes, number)
        true_sections.append(lines)
        sections.append(Lines.from_packed(_distorted(rng, series, lines.packed.points, number), lines.packed.offsets))
        pieces.append(np.c_[origins, np.full(len(lines), number), lines.ids][origins[:, 0] >= 0])
    tube, first, last, section, line = (known := np.concatenate(pieces))[np.lexsort(known.T[1::-1])].T
    follows = (np.diff(tube) == 0) & (np.abs(np.diff(section)) == 1) & ((first[1:] - last[:-1]) * _STEP_NM < 400)
    at = np.flatnonzero(follows)
    lower, upper = np.where(section[at] < section[at + 1], (at, at + 1), (at + 1, at))
    links = frozenset(zip(*(each.astype(int).tolist() for each in (section[lower], line[lower], line[upper]))))
    return CutNetwork(tuple(sections), links, tuple(true_sections))


def _free_tubes(rng: np.random.Generator, series: Series) -> Points:
    """Return (tubes, steps, 3) points, which are NaN beyond each tube's ends."""
    rise, height = np.sin(np.deg2rad(series.elevation_deg)), series.sections * series.thickness_nm
    steps, length = 240, 2400.0
    count = round(series.tubes * (height + length * rise) / (length * rise) * 1.1)
    leader = np.arange(count) if series.layout != "bundles" else np.sort(rng.integers(count // 10 + 1, size=count))
    reach = np.array([height / 2 + length * rise / 2, series.width_nm / 2, series.width_nm / 2])
    middles = rng.uniform(-1, 1, (count, 3)) * reach + [height / 2, 0, 0]
    if series.layout == "aster":
        headings = unit(middles - [-rise * series.width_nm / 3, 0, 0]) + rng.normal(size=(count, 3)) * 0.15
    else:
        spread = 0.15 if series.layout == "bundles" else 0.35
        headings = [rise, 0, np.sqrt(1 - rise**2)] + rng.normal(size=(count, 3)) * spread * [0.6, 1, 1]
    bends = np.cumsum(rng.normal(size=(count, steps, 3)), axis=1) * np.sqrt(_STEP_NM / 100_000)
    spines = np.cumsum(unit(unit(headings)[:, None] + bends - bends[:, [steps // 2]]), axis=1) * _STEP_NM
    entry = np.abs(
        spines[..., 0] - spines[:, [steps // 2], 0] + (middles[:, :1] - middles[:, :1].clip(0, height))
    ).argmin(1)
    middles[:, 1:] -= (spines[np.arange(count), entry] - spines[:, steps // 2])[
        :, 1:
    ]  # to enter the stack within its width
    tubes = (spines - spines[:, [steps // 2]] + middles[:, None])[leader]
    if series.layout == "bundles":
        seat = np.arange(count) - np.searchsorted(leader, leader)  # on a sunflower's spiral
        offset = 0.75 * _SPACING_NM * np.sqrt(seat + 0.5) * np.exp(1j * (2.39996 * seat + leader))
        sideways = unit(np.cross(headings, rng.normal(size=(count, 3))))[leader]
        across = offset.real[:, None] * sideways + offset.imag[:, None] * unit(np.cross(headings[leader], sideways))
        tubes += (across + rng.normal(size=(count, 3)) * 4)[:, None] + _smooth(rng, tubes.shape, 15) * 5
    first, last = rng.integers(0, 90, count), steps - rng.integers(0, 90, count)
    tubes[(np.arange(steps) < first[:, None]) | (np.arange(steps) >= last[:, None])] = np.nan
    return tubes


def _sheet(rng: np.random.Generator, series: Series) -> Points:
    """Return evenly spaced tubes that wind slowly around a flattened cylinder."""
    tilt, radius = np.deg2rad(series.elevation_deg), series.tubes * _SPACING_NM / (2 * np.pi)
    height = series.sections * series.thickness_nm
    along = np.arange(-(half := (height / 2 + 1.3 * radius * np.cos(tilt)) / np.sin(tilt) + 50), half, _STEP_NM)
    seats = (np.arange(series.tubes) + rng.normal(size=series.tubes) * 0.08) * 2 * np.pi / series.tubes
    angle = seats[:, None] + along / (12 * radius)
    ring = radius * (np.exp(1j * angle) + 0.12 * np.exp(-1j * angle + 1j) + 0.04 * np.exp(-2j * angle))
    slanted = (along + 1j * ring.imag) * np.exp(1j * tilt)
    tubes = np.stack([slanted.imag + height / 2, ring.real, slanted.real], axis=-1)
    return tubes + _smooth(rng, tubes.shape, 15) * 2


def _traced(rng: np.random.Generator, series: Series, tubes: Points, number: int) -> tuple[Lines, Points]:
    """Return the lines that one section shows, and for each its tube and its first and last step, or -1."""
    floor = number * series.thickness_nm + series.knife_loss_nm / 2
    ceiling = floor + series.thickness_nm - series.knife_loss_nm
    view = series.width_nm / (2 - series.overlap)
    left = -series.width_nm / 2 + number % 2 * (series.width_nm - view)
    low, high = ([floor, -np.inf, -np.inf], [ceiling, np.inf, np.inf])
    if series.overlap < 1:
        low[2], high[2] = left, left + view
    near = np.flatnonzero(((tubes[..., 0] >= floor) & (tubes[..., 0] <= ceiling)).any(1))
    within = np.pad(((tubes[near] >= low) & (tubes[near] <= high)).all(2), ((0, 0), (1, 1)))
    rows, edges = np.nonzero(np.diff(within, axis=1))
    paths, origins = [], []
    for tube, first, stop in zip(near[rows[::2]], edges[::2], edges[1::2]):
        steps, z = np.arange(tubes.shape[1]), tubes[tube, :, 0]
        start, end = (_to_face(z, inner, inner + way, floor, ceiling) for inner, way in ((first, -1), (stop - 1, 1)))
        start, end = np.array([start, end]) + rng.exponential(series.short_nm / _STEP_NM, 2) * [1, -1]
        if (end - start) * _STEP_NM > 60 and rng.random() >= series.missed:
            at = np.linspace(start, end, int(end - start) + 1)[:: rng.choice([-1, 1])]
            paths.append(np.stack([np.interp(at, steps, axis) for axis in tubes[tube].T], axis=1))
            origins.append((tube, start, end))
    for k in rng.integers(max(len(paths), 1), size=round(series.false * len(paths))):
        path = (
            paths[k].mean(0)
            + rng.normal(size=3) * [0, 200, 200]
            + np.outer(np.arange(-4, 5), unit(rng.normal(size=3))) * 15
        )
        paths.append(np.clip(path, low, high))
        origins.append((-1, 0, 0))
    order = rng.permutation(len(paths))
    points, offsets = Lines.from_paths(paths[k] for k in order).packed
    points = points + _smooth(rng, (1, *points.shape), 1.5)[0] * series.jitter_nm
    return Lines.from_packed(points, offsets), np.array(origins).reshape(-1, 3)[order]


def _to_face(z: Points, inner: int, outer: int, floor: float, ceiling: float) -> float:
    """Return the fractional step at which a tube leaves a section, between a step inside and the next."""
    if not 0 <= outer < len(z) or np.isnan(z[outer]) or floor <= z[outer] <= ceiling:
        return inner
    return inner + (outer - inner) * (np.clip(z[outer], floor, ceiling) - z[inner]) / (z[outer] - z[inner])


def _distorted(rng: np.random.Generator, series: Series, points: Points, number: int) -> Points:
    places = points[:, 1] + 1j * points[:, 2]
    for amount, scale in ((series.local_warp_nm, 200.0), (series.warp_nm, 1000.0)):
        nodes = int(4 * (series.width_nm + 6000) / scale)
        noise = ndimage.gaussian_filter(rng.normal(size=(2, nodes, nodes)), (0, 2.8, 2.8), mode="wrap")
        y, x = (ndimage.map_coordinates(each, points[:, 1:].T * 4 / scale, order=1, mode="grid-wrap") for each in noise)
        places = places + (y + 1j * x) * amount / noise.std()
    stroke, turn, slant = np.exp(2j * np.pi * rng.random(3))
    places -= series.compression * (places * stroke.conjugate()).real * stroke
    z = (points[:, 0] - number * series.thickness_nm) * (1 - series.shrinkage * rng.uniform(0.8, 1.2))
    z = z + series.bow_nm * np.abs(2 * places / series.width_nm) ** 2
    tilted = ((places / slant).real + 1j * z) * np.exp(1j * np.deg2rad(series.tilt_deg))
    places = (tilted.real + 1j * (places / slant).imag) * slant * (turn if series.turned else 1)
    places += (series.width_nm + rng.uniform(-100, 100, 2)) @ [1, 1j]
    return np.c_[tilted.imag + rng.uniform(10, 30), places.real, places.imag]


def _smooth(rng: np.random.Generator, shape: tuple[int, ...], steps: float) -> Points:
    """Return noise of unit variance that is smooth along the second axis."""
    noise = ndimage.gaussian_filter1d(rng.normal(size=shape), steps, axis=1, mode="wrap")
    return noise * np.sqrt(2 * steps * np.sqrt(np.pi))
