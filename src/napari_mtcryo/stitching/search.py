"""Try guesses at an interface's alignment, cheapest first, and judge the best against chance and its rivals."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from napari_mtcryo.stitching.arrays import in_phase
from napari_mtcryo.stitching.cliques import Start, clique_starts
from napari_mtcryo.stitching.coarse import direction_starts
from napari_mtcryo.stitching.elastic import Meeting, Registration, settle, spread
from napari_mtcryo.stitching.faces import Face
from napari_mtcryo.stitching.patches import patched
from napari_mtcryo.stitching.plane import MIRROR, Affine, Indices
from napari_mtcryo.stitching.rotations import turned_starts
from napari_mtcryo.stitching.spacing import evenly_spaced, irregular_alike, out_of_step

LEAST_EVIDENCE = 25.0
"""With half a unit more for each pair: a search finds some likeness between any two faces."""
LEAST_PATTERN = 10.0
"""Of `Registration.pattern_evidence`. Bundles that do not continue each other give less than zero."""
LEAST_SHARE = 0.5
LEAST_LEAD = 4.5
"""Over the next best alignment, for each root of the number of pairs. In a regular array, that is what chance gives."""
_PLAIN_SHARE = 0.72  # above this, no other way of turning the section is tried
_HOPEFUL_SHARE = 0.35
_SMALL = 40  # with fewer pairs, other phases, turns and the mirror image are tried, however well they fit
_WIDEST_GAP = 0.5  # of a section's thickness
_MOST_STRETCH = 1.45

Tick = Callable[[], None]


@dataclass(frozen=True, eq=False)
class Verdict:
    """The distinct alignments that were found, best first, and why the best is not trusted, if it is not."""

    alignments: tuple[Registration, ...]
    doubt: str | None

    @property
    def plain(self) -> bool:
        return self.doubt is None and self.alignments[0].share > _PLAIN_SHARE

    @property
    def small(self) -> bool:
        """Whether the best alignment has so few pairs that its mirror image may fit too."""
        return len(self.alignments[0].lower) < _SMALL

    def yields_to(self, other: "Verdict") -> bool:
        """Say whether the other's best alignment is clearly better."""
        return bool(other.alignments) and _leads(other.alignments[0], self.alignments[0])


def search(ways: Sequence[tuple[Meeting, bool]], tick: Tick, known: Sequence[Registration] = ()) -> Verdict:
    """Search these ways of meeting, each mirrored or not. `tick` is called between steps, and may cancel."""
    found, regular = list(known), evenly_spaced(ways[0][0].lower)
    compared = found[0] if found else None
    most = 4 + regular * (len(ways) - 1)
    for guesses in _guesses(ways, tick):
        guesses.sort(key=lambda guess: -guess[1].support)
        tried: list[tuple[Meeting, Start]] = []
        for meeting, start in guesses:
            solved = _verdict(found).doubt is None
            if len(tried) == most or (solved and start.support < 0.6 * guesses[0][1].support):
                break
            if not any(other is meeting and _same_pose(meeting, start, earlier) for other, earlier in tried):
                tried.append((meeting, start))
                rough = spread(Registration.begin(meeting, start), tick)
                if rough.share < _HOPEFUL_SHARE:
                    found = _distinct([*found, settle(rough, tick, 1)])
                else:
                    learned = settle(rough, tick, 2)
                    again = in_phase(learned) if regular else spread(learned, tick)
                    found = _distinct([*found, _patched_if_sound(settle(again, tick), tick)])
        if found and found[0] is not compared:
            found = _distinct([*found, *_phases(found[0], tick)])
            found = _distinct([*found, *_turns(found[0], tick)])
            compared = found[0]
        if _verdict(found).plain:
            break
    return _verdict(found)


def follow(meeting: Meeting, lower: Indices, upper: Indices, tick: Tick) -> Registration:
    """Register from pairs of ends that a person gave."""
    a, b = meeting.lower.take(lower), meeting.upper.take(upper)
    results = []
    for mirror in (Affine(), MIRROR):
        source, headings = mirror(b.crossing), -mirror(b.heading)
        by_place = np.vdot(source - source.mean(), a.crossing - a.crossing.mean())
        turn = np.exp(1j * np.angle(by_place / 60**2 + np.vdot(headings, a.heading) / 0.1**2))
        affine = Affine(turn).after(mirror).through(b.crossing.mean(), a.crossing.mean())
        guess = Registration.begin(meeting, Start(affine, lower, upper, 0.0))
        grown = _patched_if_sound(settle(spread(guess, tick), tick), tick)
        results += [grown, *_phases(grown, tick)]
    return max(results, key=lambda each: each.evidence)


def _patched_if_sound(registration: Registration, tick: Tick) -> Registration:
    """Patches must not earn the trust: bundles that are each moved by themselves fit even across a missing section."""
    return registration if _doubt(registration) else patched(registration, tick)


def _guesses(ways: Sequence[tuple[Meeting, bool]], tick: Tick) -> Iterator[list[tuple[Meeting, Start]]]:
    sources: list[Callable[[Face, Face, bool], list[Start]]] = [
        lambda lower, upper, mirrored: clique_starts(lower, upper, 0, 120, mirrored),
        lambda lower, upper, mirrored: clique_starts(lower, upper, 200, 300, mirrored),
    ]
    if len(ways) == 1:
        sources += [direction_starts, lambda lower, upper, mirrored: clique_starts(lower, upper, 0, 600, mirrored)]
    for source in sources:
        guesses = []
        for meeting, mirrored in ways:
            tick()
            guesses += [(meeting, start) for start in source(meeting.lower, meeting.upper, mirrored)]
        yield guesses


def _same_pose(meeting: Meeting, start: Start, other: Start) -> bool:
    points = meeting.upper.crossing[start.upper]
    apart = np.median(np.abs(start.affine(points) - other.affine(points)))
    return apart < min(150, 0.5 * np.std(meeting.upper.crossing)) and start.affine.mirrors == other.affine.mirrors


def _distinct(found: Sequence[Registration]) -> list[Registration]:
    """Return the best first, without those that share many of their pairs with a better one."""
    kept: list[tuple[Registration, set[tuple[int, int]]]] = []
    for each in sorted(found, key=lambda each: -each.evidence):
        pairs = set(zip(each.meeting.lower.end[each.lower].tolist(), each.meeting.upper.end[each.upper].tolist()))
        if all(len(pairs & better) < 0.3 * len(pairs) for _, better in kept):
            kept.append((each, pairs))
    return [each for each, _ in kept[:6]]


def _phases(base: Registration, tick: Tick) -> list[Registration]:
    """Return the ways in which an evenly spaced array may fit, or nothing for a large face that is not one."""
    if base.share < _HOPEFUL_SHARE or not (len(base.lower) < _SMALL or evenly_spaced(base.meeting.lower)):
        return []
    found = [settle(in_phase(base), tick, 2)]
    while len(found) < 5 and base.start.slack_nm:
        best = max(found, key=lambda each: each.evidence)
        rival = in_phase(best, tuple(found))
        if len(rival.lower) < 0.7 * len(best.lower) or rival is best:
            break
        found.append(settle(rival, tick, 2))
        if len(found) >= 3 and best is not found[-2] and found[-1].evidence < best.evidence:
            break
    best = max(found, key=lambda each: each.evidence)
    if slipped := out_of_step(best):
        found.append(settle(in_phase(best, (slipped,)), tick, 2))
        best = max(found, key=lambda each: each.evidence)
    return [*found, settle(in_phase(best), tick, 2)]


def _turns(base: Registration, tick: Tick) -> list[Registration]:
    if base.share < _HOPEFUL_SHARE or len(base.lower) >= 2 * _SMALL:
        return []
    return [settle(Registration.begin(base.meeting, start, base.model), tick, 2) for start in turned_starts(base)]


def _leads(best: Registration, rival: Registration) -> bool:
    return bool(best.evidence - rival.evidence >= LEAST_LEAD * np.sqrt(len(best.lower)))


def _verdict(found: Sequence[Registration]) -> Verdict:
    if not found:
        return Verdict((), "too few lines reach the faces, or they form no common pattern")
    doubt = _doubt(found[0])
    if not doubt and len(found) > 1 and not _leads(*found[:2]):
        doubt = "several alignments fit about equally well"
    return Verdict(tuple(found), doubt)


def _doubt(best: Registration) -> str | None:
    least, most = best.affine.stretches
    thickness = min(best.meeting.below.thickness_nm, best.meeting.above.thickness_nm)
    weak = best.evidence < LEAST_EVIDENCE + len(best.lower) / 2 or best.pattern_evidence < LEAST_PATTERN
    if weak or max(most, 1 / least) > _MOST_STRETCH:
        return "no alignment is clearly better than chance: a section may be missing, out of order or from another cell"
    if best.share < LEAST_SHARE:
        return f"only {best.share:.0%} of the ends find a partner: a section between them may be missing"
    if best.model.gap_nm > _WIDEST_GAP * thickness:
        return f"they fit only across a gap of {best.model.gap_nm:.0f} nm: a section between them may be missing"
    if evenly_spaced(best.meeting.lower) and not irregular_alike(best):
        return "the tubes are evenly spaced, and nothing tells which continues which"
    return None
