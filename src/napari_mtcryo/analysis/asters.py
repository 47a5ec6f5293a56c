"""Find the points that lines radiate from."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import cKDTree

from napari_mtcryo.analysis.distributions import Mask
from napari_mtcryo.analysis.track import Floats, Rows, Track
from napari_mtcryo.core.geometry import unit

MOST_ASTERS = 6
FEWEST_LINES = 20
_AIMED = np.cos(np.radians(25))
_LEANING = np.cos(np.radians(50))
_HEADING_NM = 400.0
_SEARCHED_LINES = 3000


class Rays:
    """Both ends of some lines, (n, 2, 3), with the direction in which the line sets out from each."""

    def __init__(self, ends: Floats, headings: Floats) -> None:
        self.ends, self.headings = ends, headings
        self._chords = ends[:, 1] - ends[:, 0]
        self._halfway = (self._chords * ends.mean(axis=1)).sum(axis=1)

    @classmethod
    def of(cls, track: Track) -> "Rays":
        reach = np.minimum(track.whole.length_nm, _HEADING_NM)
        return cls(track.ends, unit(track.at(np.c_[track.whole.start + reach, track.whole.stop - reach]) - track.ends))

    def __len__(self) -> int:
        return len(self.ends)

    def take(self, rows: Rows | Mask) -> "Rays":
        return Rays(self.ends[rows], self.headings[rows])

    def seen_from(self, point: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the offset of each line's nearer end from the point, its heading there, and its distance."""
        nearer = 2 * np.arange(len(self)) + (self._chords @ point > self._halfway)
        offsets, headings = (each.reshape(-1, 3).take(nearer, axis=0) for each in (self.ends, self.headings))
        offsets -= point
        return offsets, headings, np.sqrt(np.einsum("ij,ij->i", offsets, offsets))

    def aim(self, point: Floats) -> tuple[Floats, Floats]:
        """Return the cosine by which each line leads away from the point, and its distance from it."""
        offsets, headings, distances = self.seen_from(point)
        return _cosines(offsets, headings, distances), distances


def _cosines(offsets: Floats, headings: Floats, distances: Floats) -> Floats:
    """An end within a tube's width of the point leads away from it whichever way it goes."""
    return np.where(distances < 25, 1, np.einsum("ij,ij->i", offsets, headings) / np.maximum(distances, 25))


def _evidence(rays: Rays, point: Floats) -> tuple[float, Rows]:
    """Return by how many standard deviations more lines aim at the point than chance would have, and those lines.

    Chance is the same lines with their directions exchanged, so a bundle is no evidence. The nearest lines are tried
    in growing numbers, so that a small aster shows among many other lines. The rays must be in random order.
    """
    offsets, headings, distances = rays.seen_from(point)
    aimed, order = _cosines(offsets, headings, distances) > _AIMED, np.argsort(distances)
    radial = offsets / np.maximum(distances, 1e-9)[:, None]
    best, lines = 0.0, order[:0]
    for count in (len(rays) // 4**level for level in range(5)):
        if count < FEWEST_LINES:
            break
        near = np.sort(order[:count])
        exchanged = np.einsum("ij,ij->i", radial[near], np.roll(headings[near], 1, axis=0))
        hits, chance = aimed[near].sum(), max(np.count_nonzero(np.abs(exchanged) > _AIMED), 0.1 * count)
        score = (hits - chance) / np.sqrt(hits + chance)
        if score > best and hits >= 1.8 * chance and _diverse(headings[near[aimed[near]][:120]]):
            best, lines = score, near
    return best, lines


def _diverse(headings: Floats) -> bool:
    """Say whether directions fan out, unlike those of a few bundles that happen to meet."""
    alike = np.count_nonzero(headings @ headings.T > np.cos(np.radians(10))) - len(headings)
    return int(alike) < 0.12 * len(headings) * (len(headings) - 1)


def _converged(rays: Rays, point: Floats) -> Floats:
    """Move the point to where the lines that roughly aim at it pass nearest."""
    for _ in range(12):
        offsets, headings, distances = rays.seen_from(point)
        weights = np.exp((_cosines(offsets, headings, distances) - 1) / (1 - _AIMED))
        weights /= distances**2 + np.median(distances) ** 2 + 1
        normal = weights.sum() * (1 + 1e-6) * np.eye(3) - (headings.T * weights) @ headings
        across = offsets - headings * np.einsum("ij,ij->i", offsets, headings)[:, None]
        point = point + np.linalg.solve(normal, weights @ across)
    return point


def _guesses(rays: Rays, rng: np.random.Generator, count: int = 150) -> Floats:
    """Return points where pairs of lines with neighbouring ends pass closest, behind both."""
    ends, headings = rays.ends.reshape(-1, 3), rays.headings.reshape(-1, 3)
    first = rng.integers(len(ends), size=10 * count)
    second = cKDTree(ends).query(ends[first], 32)[1][np.arange(len(first)), rng.integers(1, 32, len(first))]
    u, v, gap = headings[first], headings[second], ends[second] - ends[first]
    cosine, along_u, along_v = (u * v).sum(axis=1), (gap * u).sum(axis=1), (gap * v).sum(axis=1)
    s, t = np.array([along_u - cosine * along_v, cosine * along_u - along_v]) / np.maximum(1 - cosine**2, 1e-9)
    a, b = ends[first] + s[:, None] * u, ends[second] + t[:, None] * v
    meet = (np.maximum(s, t) < 25) & (np.abs(cosine) < 0.995) & (np.linalg.norm(a - b, axis=1) < 25 - 0.2 * (s + t))
    return ((a + b) / 2)[meet][:count]


def _settled(rays: Rays, point: Floats) -> tuple[float, Floats]:
    for _ in range(2):
        near = _evidence(rays, point)[1]
        if not len(near):
            near = np.argsort(rays.seen_from(point)[2])[: max(len(rays) // 8, 2 * FEWEST_LINES)]
        point = _converged(rays.take(near), point)
    return _evidence(rays, point)[0], point


def find_asters(rays: Rays, near_nm: Sequence[Floats], rng: np.random.Generator) -> list[Floats]:
    """Return the points that lines radiate from: one near each of `near_nm` if there is one, or else all."""
    left = rays.take(rng.permutation(np.flatnonzero(rays.headings[:, 0].any(axis=1))))
    found: list[Floats] = []
    searches: Sequence[None] = [None] * MOST_ASTERS
    for clicked in near_nm or searches:
        if len(left) < FEWEST_LINES:
            break
        if clicked is None:
            some = left.take(np.arange(min(len(left), _SEARCHED_LINES)))
            guesses = sorted(_guesses(some, rng), key=lambda guess: -_evidence(some, guess)[0])[:3]
            score, point = max((_settled(some, each) for each in guesses), key=lambda s: s[0], default=(0, np.zeros(3)))
            if score < 3.5:  # random lines reach about 2
                break
        else:
            score, point = _settled(left, clicked)
            if score < 3:
                continue
        cosines, distances = left.aim(point)
        aimed = distances[cosines > _AIMED]
        core = np.quantile(aimed, 0.25)
        if clicked is not None and np.linalg.norm(point - clicked) > 2.5 * core + 250:
            continue
        if all(np.linalg.norm(point - other) > 1.5 * core for other in found):
            found.append(point)
        left = left.take((cosines <= _AIMED) & ((cosines <= 0) | (distances > 1.5 * core)))
    return found


def aster_of_each(rays: Rays, centres: Sequence[Floats]) -> Rows:
    """Return the nearest centre that each line leads away from, or -1."""
    cosines, distances = np.array([rays.aim(centre) for centre in centres]).transpose(1, 0, 2)
    leads = cosines > _LEANING
    return np.where(leads.any(axis=0), np.where(leads, distances, np.inf).argmin(axis=0), -1)
