"""Register each pair of neighbouring sections, finding out on the way which sections lie upside down."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from napari_mtcryo.core.parallel import in_threads
from napari_mtcryo.core.progress import Progress, Step
from napari_mtcryo.stitching.decisions import Rulings
from napari_mtcryo.stitching.elastic import Meeting, Registration
from napari_mtcryo.stitching.faces import Section
from napari_mtcryo.stitching.factors import build_field
from napari_mtcryo.stitching.hypotheses import sharpened
from napari_mtcryo.stitching.matching import Links, Matching, match
from napari_mtcryo.stitching.parameters import StitchParameters
from napari_mtcryo.stitching.plane import Indices
from napari_mtcryo.stitching.search import Tick, Verdict, follow, search

Pairing = tuple[tuple[int, int], ...]


@dataclass(frozen=True, eq=False)
class Interface:
    """Where two sections meet."""

    below: Section
    above: Section
    verdict: Verdict
    landmarks: Pairing = ()
    """The pairs of tips that a person aligned it by."""
    top: int | None = None
    """The face of the lower section that the interface beneath it left free, if that is known."""
    matching: Matching | None = None

    @property
    def trusted(self) -> bool:
        return self.verdict.doubt is None

    @property
    def registration(self) -> Registration | None:
        return self.verdict.alignments[0] if self.trusted else None

    @property
    def links(self) -> Links:
        return self.matching.links if self.matching else Links.none()

    @property
    def name(self) -> str:
        return f"{self.below.name} and {self.above.name}"


def register_all(
    sections: Sequence[Section], rulings: Rulings, earlier: Sequence[Interface], progress: Progress
) -> list[Interface]:
    """Register every interface. An earlier one is kept if its sections and landmarks are the same."""
    known = {(each.below, each.above, each.landmarks): each for each in earlier}
    count, done = len(sections) - 1, 0

    def tick() -> None:
        progress(Step(f"Aligning interface {min(done + 1, count)} of {count}", done / count))

    def as_given(number: int) -> tuple[Interface, bool]:
        below, above = sections[number : number + 2]
        given = rulings.landmarks.get(number, [])
        landmarks = tuple(given) if len(given) > 1 else ()
        if kept := known.get((below, above, landmarks)):
            return kept, True
        if doubt := _hopeless(below, above):
            verdict = Verdict((), doubt)
        elif landmarks:
            verdict = _by_landmarks(below, above, landmarks, number in rulings.chosen, tick)
        else:
            verdict = search([(Meeting(below, above), False)], tick)
        return Interface(below, above, verdict, landmarks), False

    interfaces: list[Interface] = []
    top = None
    for interface, kept in in_threads(as_given, range(count)):
        if not (kept and interface.top == top):
            interface = _turned_if_need_be(interface, top, tick)
        interfaces.append(interface)
        top = 1 - interface.registration.meeting.sides[1] if interface.registration else None
        done += 1
    return interfaces


def matched(interface: Interface, number: int, rulings: Rulings, parameters: StitchParameters, tick: Tick) -> Interface:
    """Return the interface with its links, solving again only what the decisions have changed."""
    registration, earlier = interface.registration, interface.matching
    if registration is None:
        return interface
    decided, taken = rulings.about(number)
    if earlier and (earlier.decided, earlier.taken, earlier.parameters) == (decided, taken, parameters):
        return interface
    if earlier and not (parameters.learn_from_decisions or earlier.parameters.learn_from_decisions):
        field = earlier.field
    else:
        pairs = tuple((tip, partner) for tip, partner in decided.items() if partner is not None)
        confirmed = _rows(registration.meeting, pairs) if parameters.learn_from_decisions and pairs else None
        field = build_field(earlier.field.registration if earlier else sharpened(registration, tick), confirmed)
    return replace(interface, matching=match(registration.meeting, field, parameters, decided, taken, earlier))


def _turned_if_need_be(interface: Interface, top: int | None, tick: Tick) -> Interface:
    """Try the other faces and the mirror image, unless the sections plainly meet as they are."""
    below, above, verdict = interface.below, interface.above, interface.verdict
    tops = (1, 0) if top is None else (top,)
    possible = [each for each in verdict.alignments if each.meeting.sides[0] in tops]
    plain = verdict.plain and verdict.alignments[0] in possible
    meetings = [Meeting(below, above, sides) for sides in product(tops, (0, 1))]
    if plain and verdict.small and not interface.landmarks:
        plain = not verdict.yields_to(search([(each, True) for each in meetings], tick))
    if plain or interface.landmarks or _hopeless(below, above):
        return replace(interface, top=top)
    ways = [(each, mirrored) for each in meetings for mirrored in (False, True) if mirrored or each.sides != (1, 0)]
    return Interface(below, above, search(ways, tick, possible), top=top)


def _hopeless(below: Section, above: Section) -> str | None:
    for section in (below, above):
        if section.missing:
            return f"{section.name} could not be read"
        if section.surfaces is None:
            return f"{section.name} has too few lines"
    if np.array_equal(below.tips_nm, above.tips_nm):
        return "they hold the same lines: one section was given twice"
    return None


def _by_landmarks(below: Section, above: Section, landmarks: Pairing, chosen: bool, tick: Tick) -> Verdict:
    lower, upper = (
        int(np.isin(tips, section.faces[1].end).mean() > 0.5) for section, tips in zip((below, above), zip(*landmarks))
    )
    meeting = Meeting(below, above, (lower, upper))
    rows = _rows(meeting, landmarks)
    if len(rows[0]) < 2:
        return Verdict((), "the clicked ends do not lie at the faces")
    registration = follow(meeting, *rows, tick)
    doubt = None if chosen or registration.evidence > 0 else "the other ends do not follow the clicked pairs"
    return Verdict((registration,), doubt)


def _rows(meeting: Meeting, pairs: Pairing) -> tuple[Indices, Indices]:
    """Return the rows in the two faces of those pairs of tips that lie at them."""
    lower, upper = np.array(pairs).T
    there = np.isin(lower, meeting.lower.end) & np.isin(upper, meeting.upper.end)
    return np.searchsorted(meeting.lower.end, lower[there]), np.searchsorted(meeting.upper.end, upper[there])
