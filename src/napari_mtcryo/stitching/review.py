"""What to ask a person, in the order in which an answer settles most."""

from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import expit

from napari_mtcryo.core.geometry import unit
from napari_mtcryo.stitching.decisions import End
from napari_mtcryo.stitching.graph import NO_PARTNER
from napari_mtcryo.stitching.interfaces import Interface
from napari_mtcryo.stitching.matching import Matching
from napari_mtcryo.stitching.plane import Floats
from napari_mtcryo.stitching.propagation import history
from napari_mtcryo.stitching.stack import Stitching

LIKELY, SURE = 0.9, 0.98
"""An end whose present answer is less probable than the first is in doubt. From the second, it is not asked about."""
_TRUST_IN_BRIDGES = (250.0, 450.0), (1.0, 0.8)  # nobody saw the piece that a link bridges, so long ones are asked about
_SEED_DEPTH_NM = 20.0  # how far below the face a missed tube is looked for


class Question(NamedTuple):
    """An end that a person should look at, and why."""

    kind: Literal["critical", "doubtful", "likely", "unmatched"]
    interface: int
    end: End
    urgency: float
    """How many wrong ends an answer is expected to put right; for an unmatched end, that its tube goes on."""


class Candidate(NamedTuple):
    """A possible partner of an end."""

    end: End | None
    """None is "no partner"."""
    probability: float


def questions(stitching: Stitching, limit: int | None = None) -> list[Question]:
    """Return the critical nodes, and then the ends whose link, or lack of one, is in doubt."""
    found: list[Question] = []
    for k, interface in enumerate(stitching.interfaces):
        if matching := interface.matching:
            wrong, urgency = _doubts(matching)
            tips, critical = matching.tips, matching.critical
            doubtful = np.setdiff1d(np.flatnonzero(wrong > 1 - SURE), critical)
            doubtful = doubtful[np.argsort(-urgency[doubtful], kind="stable")][:limit]
            found += [Question("critical", k, End(k, int(tips[v])), float(urgency[v])) for v in critical]
            for v in doubtful:
                kind: Any = "doubtful" if wrong[v] > 1 - LIKELY else "likely"
                found.append(Question(kind, k, End(k, int(tips[v])), float(urgency[v])))
    return sorted(found, key=lambda question: (question.kind != "critical", -question.urgency))[:limit]


def to_review(interface: Interface) -> int:
    """Return how many of an interface's ends are critical or in doubt."""
    if not interface.matching:
        return 0
    return len(np.union1d(np.flatnonzero(_doubts(interface.matching)[0] > 1 - LIKELY), interface.matching.critical))


def _doubts(matching: Matching) -> tuple[Floats, Floats]:
    """Return for each variable the probability that its state is wrong, and that plus its rivals' share in it."""
    graph, probability = matching.field.graph, matching.beliefs.probability
    bridged = np.zeros(len(probability))
    bridged[graph.partner != NO_PARTNER] = matching.field.pairs.along_nm
    bridged = bridged[matching.states] * ~np.isin(matching.tips, list(matching.decided))
    wrong = 1 - probability[matching.states] * np.interp(bridged, *_TRUST_IN_BRIDGES)
    holder = np.full(graph.partner.max(initial=0) + 2, -1)
    holder[graph.partner[matching.states]] = np.arange(len(graph))
    rival = np.where(graph.partner == NO_PARTNER, -1, holder[graph.partner])
    contested = (rival >= 0) & (rival != graph.variable)
    return wrong, wrong + 0.5 * np.bincount(graph.variable[contested], probability[contested], len(graph))


def unmatched(stitching: Stitching, limit: int | None = None) -> list[Question]:
    """Return the ends at a face that found no partner, though the next section shows the place: likeliest first."""
    found: list[Question] = []
    for k, (interface, links) in enumerate(zip(stitching.interfaces, stitching.links)):
        if matching := interface.matching:
            sides = zip(
                (k, k + 1),
                (matching.meeting.lower, matching.meeting.upper),
                matching.field.overlap,
                ([*links.lower, *matching.decided], [*links.upper, *matching.taken]),
            )
            for section, face, inside, settled in sides:
                chance = expit(matching.field.model.partner_log_odds(face))
                rows = np.flatnonzero(inside & (chance > 0.5) & ~np.isin(face.end, settled))
                rows = rows[np.argsort(-chance[rows], kind="stable")][:limit]
                found += [Question("unmatched", k, End(section, int(face.end[r])), float(chance[r])) for r in rows]
    return sorted(found, key=lambda question: -question.urgency)[:limit]


def candidates(stitching: Stitching, interface: int, end: End) -> list[Candidate]:
    """Return the possible partners of an end on either side of an interface, and "no partner", likeliest first."""
    matching = stitching.interfaces[interface].matching
    if matching is None:
        return []
    graph = matching.field.graph
    states = np.flatnonzero(graph.partner != NO_PARTNER)
    own, other = matching.tips[graph.variable[states]], matching.meeting.upper.end[graph.partner[states]]
    if end.section != interface:
        own, other = other, own
    chances: dict[End | None, float] = {
        End(2 * interface + 1 - end.section, int(tip)): float(probability)
        for tip, probability in zip(other[own == end.tip], matching.beliefs.probability[states[own == end.tip]])
    }
    chances[None] = max(1 - sum(chances.values()), 0.0)
    if end in stitching.rulings.partners:
        chances = dict.fromkeys(chances, 0.0) | {stitching.rulings.partners[end]: 1.0}
    return sorted(map(Candidate._make, chances.items()), key=lambda candidate: -candidate.probability)


def oscillation(stitching: Stitching, end: End) -> dict[End | None, Floats]:
    """Return how a lower end's belief in each partner changed from message to message, or nothing if it has none."""
    matching = stitching.interfaces[end.section].matching if end.section < len(stitching.interfaces) else None
    if matching is None or end.tip not in matching.tips:
        return {}
    variable, graph = int(np.searchsorted(matching.tips, end.tip)), matching.field.graph
    partners = matching.meeting.upper.end[graph.partner[graph.states(variable)][1:]]
    ends = [None, *(End(end.section + 1, int(tip)) for tip in partners)]
    return dict(zip(ends, history(graph, matching.unary, variable).T))


def continuation(stitching: Stitching, interface: int, end: End) -> tuple[int, Floats, Floats]:
    """Return the section in which an end's tube should go on, and the place and heading there, in its own frame."""
    section, there = stitching.sections[end.section], 2 * interface + 1 - end.section
    tip = section.tips_nm[end.tip]
    start, ahead = stitching.transforms[end.section]([tip, tip + 20 * section.directions[end.tip]])
    heading, outline = unit(ahead - start), stitching.frame.lines[there].outlines[0]
    upwards = there > end.section
    rise = (outline.bottom_nm - start[0] if upwards else start[0] - outline.top_nm) + _SEED_DEPTH_NM
    reach = min(rise / max(heading[0] * (1 if upwards else -1), 0.05), 400.0)
    place, further = stitching.transforms[there].inverse([start + reach * heading, start + (reach + 20) * heading])
    return there, place, unit(further - place)


def residuals(interface: Interface) -> Floats:
    """Return by how much each link that the field made misses, across its lines, in nm."""
    if not (matching := interface.matching):
        return np.zeros(0)
    linked = np.flatnonzero(matching.field.graph.partner[matching.states] != NO_PARTNER)
    return np.hypot(*matching.field.pairs.errors[:2, matching.states[linked] - linked - 1])


def matched_share(interface: Interface) -> float:
    """Return the linked share of the ends that reach a face where both sections have data, on the better side."""
    if not (matching := interface.matching):
        return 0.0
    faces, links = (matching.meeting.lower, matching.meeting.upper), matching.links
    counts = [
        len(np.union1d(face.end[inside & (face.chance > 0.5)], linked))
        for face, inside, linked in zip(faces, matching.field.overlap, (links.lower, links.upper))
    ]
    return len(links.lower) / max(min(counts), 1)


def summary(stitching: Stitching) -> list[dict[str, Any]]:
    """Return what was found at each interface, in plain numbers."""
    rows = []
    for interface, links in zip(stitching.interfaces, stitching.links):
        row: dict[str, Any] = {
            "sections": [interface.below.name, interface.above.name],
            "trusted": interface.trusted,
            "doubt": interface.verdict.doubt,
            "links": len(links.lower),
            "to_review": to_review(interface),
            "critical": len(interface.matching.critical) if interface.matching else 0,
        }
        if best := interface.registration:
            misses = residuals(interface)
            row |= {
                "evidence": round(best.evidence, 1),
                "matched_share": round(matched_share(interface), 3),
                "residual_nm": round(float(np.median(misses)), 1) if len(misses) else None,
                "rotation_deg": round(best.affine.angle_deg, 2),
                "stretches": [round(float(each), 4) for each in best.affine.stretches],
                "gap_nm": round(float(best.model.gap_nm), 1),
                "warp_nm": round(float(np.sqrt(best.model.warp.sum())), 1),
            }
        rows.append(row)
    return rows
