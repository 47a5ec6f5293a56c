"""Stitch a stack of sections, and change the result by decisions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from napari_mtcryo.core import limits
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.parallel import in_threads
from napari_mtcryo.core.progress import Progress, Step, part, silent
from napari_mtcryo.core.transform import Transform
from napari_mtcryo.stitching.decisions import Decision, End, Place, Rulings, interpret
from napari_mtcryo.stitching.elastic import Registration
from napari_mtcryo.stitching.faces import Section, prepare
from napari_mtcryo.stitching.graph import offsets
from napari_mtcryo.stitching.interfaces import Interface, matched, register_all
from napari_mtcryo.stitching.layout import lay_out
from napari_mtcryo.stitching.matching import Links
from napari_mtcryo.stitching.network import join, moved
from napari_mtcryo.stitching.notices import notices
from napari_mtcryo.stitching.parameters import StitchParameters
from napari_mtcryo.stitching.plane import Floats, Indices, as_yx


@dataclass(frozen=True, eq=False)
class Frame:
    """The sections in their common frame. Only a new alignment changes it: a decision on a link does not."""

    sections: tuple[Section, ...]
    joints: tuple[Registration | None, ...]
    thickness_nm: float | None

    @cached_property
    def transforms(self) -> tuple[Transform, ...]:
        return lay_out(self.sections, self.joints, self.thickness_nm)

    @cached_property
    def lines(self) -> tuple[Lines, ...]:
        """Each section's lines, with their own ids."""
        return tuple(in_threads(lambda each: moved(*each), zip(self.sections, self.transforms)))

    @cached_property
    def tips_nm(self) -> tuple[Floats, ...]:
        return tuple(transform(section.tips_nm) for section, transform in zip(self.sections, self.transforms))


@dataclass(frozen=True, eq=False)
class Stitching:
    """An immutable result. Interface `k` lies between the sections `k` and `k + 1`."""

    frame: Frame
    interfaces: tuple[Interface, ...]
    parameters: StitchParameters
    decisions: tuple[Decision, ...]
    rulings: Rulings

    @property
    def sections(self) -> tuple[Section, ...]:
        return self.frame.sections

    @property
    def transforms(self) -> tuple[Transform, ...]:
        """From each section's own frame to the common one."""
        return self.frame.transforms

    @property
    def trusted(self) -> bool:
        """Whether every interface was aligned beyond doubt."""
        return all(interface.trusted for interface in self.interfaces)

    @cached_property
    def links(self) -> tuple[Links, ...]:
        """The links of each interface. Of a chain that would close on itself, the weakest is left out."""
        found = [interface.links for interface in self.interfaces]
        tips, probability = self._through_stack(found)
        count = sum(len(section.lines) for section in self.sections)
        graph = sparse.coo_array((np.ones(len(tips)), tuple(tips.T // 2)), (count, count))
        chain = connected_components(graph, directed=False)[1]
        of_link, kept = chain[tips[:, 0] // 2], np.ones(len(tips), bool)
        for loop in np.flatnonzero(np.bincount(of_link, minlength=chain.max(initial=-1) + 1) == np.bincount(chain)):
            kept[np.where(of_link == loop, probability, np.inf).argmin()] = False
        return tuple(map(Links.take, found, np.split(kept, np.cumsum([len(each.lower) for each in found]))))

    @cached_property
    def lines(self) -> Lines:
        """The network, with the `section` and `source_line` of each point."""
        return join(self.frame.lines, *self._through_stack(self.links))

    def _through_stack(self, links: Sequence[Links]) -> tuple[Indices, Floats]:
        first = 2 * offsets(np.array([len(section.lines) for section in self.sections]))
        tips = [np.c_[each.lower + first[k], each.upper + first[k + 1]] for k, each in enumerate(links)]
        return np.concatenate([np.zeros((0, 2), np.int64), *tips]), np.r_[(), *(each.probability for each in links)]

    def link_table(self) -> dict[str, Any]:
        """Return columns that name each link's two lines, and give its probability and its place in the network."""
        tables = []
        for k, links in enumerate(self.links):
            below, above = self.frame.tips_nm[k][links.lower], self.frame.tips_nm[k + 1][links.upper]
            table = {"section": np.full(len(below), k)}
            for name, section, tips in (("lower", k, links.lower), ("upper", k + 1, links.upper)):
                table[f"{name}_line"] = self.sections[section].lines.ids[tips // 2]
                table[f"{name}_end"] = np.array(["first", "last"])[tips % 2]
            table |= {"probability": links.probability, "decided": links.decided}
            table |= dict(zip(("x_nm", "y_nm", "z_nm"), ((below + above) / 2).T[::-1]))
            tables.append(table | {"length_nm": np.linalg.norm(above - below, axis=1)})
        return {name: np.concatenate([table[name] for table in tables]) for name in (tables[0] if tables else ())}

    @property
    def warnings(self) -> list[str]:
        """What a person should know."""
        return notices(self.sections, self.interfaces, self.transforms, self.rulings.lost, self.frame.thickness_nm)

    def __repr__(self) -> str:
        links, untrusted = sum(len(each.lower) for each in self.links), sum(not i.trusted for i in self.interfaces)
        return f"Stitching(sections={len(self.sections)}, {links=}, {untrusted=}, decisions={len(self.decisions)})"

    def decision(self, kind: Any, *ends: End) -> Decision:
        """Return a decision about these ends, to be given to `decide`."""
        if any(abs(a.section - b.section) != 1 for a, b in zip(ends[::2], ends[1::2])):
            raise InputError("Only ends in neighbouring sections can be linked.")
        return Decision(kind=kind, ends=tuple(Place.of(self.sections[end.section], end.tip) for end in ends))

    def choice(self, interface: int, rank: int) -> Decision:
        """Return the decision for one of the alignments in an interface's verdict: some sure pairs of it, far apart."""
        chosen = self.interfaces[interface].verdict.alignments[rank]
        sure = np.flatnonzero(chosen.weight >= np.median(chosen.weight))
        places, rows = as_yx(chosen.anchors.point[sure]), [0]
        while len(rows) < min(24, len(sure)):
            rows.append(int(np.linalg.norm(places[:, None] - places[rows], axis=2).min(1).argmax()))
        lower, upper = (
            chosen.meeting.lower.end[chosen.lower[sure[rows]]],
            chosen.meeting.upper.end[chosen.upper[sure[rows]]],
        )
        ends = [end for a, b in zip(lower, upper) for end in (End(interface, a), End(interface + 1, b))]
        return self.decision("alignment", *(ends * 2 if len(ends) < 4 else ends))

    def decide(self, *decisions: Decision, progress: Progress = silent) -> "Stitching":
        """Return the result with these decisions added. Only what they touch is solved again."""
        return self.with_decisions((*self.decisions, *decisions), progress)

    def with_decisions(self, decisions: Sequence[Decision], progress: Progress = silent) -> "Stitching":
        """Return the result with these decisions in place of its own, as after an undo."""
        return _solve(self.sections, self.parameters, tuple(decisions), self, progress)


def stitch(
    sections: Sequence[Lines | None],
    parameters: StitchParameters | None = None,
    *,
    names: Sequence[str] | None = None,
    decisions: Sequence[Decision] = (),
    earlier: Stitching | None = None,
    progress: Progress = silent,
) -> Stitching:
    """Register and link serial sections, bottom first. None stands for one that could not be read.

    Decisions know a section by its name. What an `earlier` result found is kept for the sections that are unchanged.
    """
    if not sections:
        raise InputError("There are no sections to stitch.")
    limits.SECTIONS.check(len(sections))
    names = list(names or (f"section {number}" for number in range(len(sections))))
    if len(names) != len(sections):
        raise InputError(f"There are {len(sections)} sections but {len(names)} names.")
    names = [f"{name} ({seen + 1})" if (seen := names[:k].count(name)) else name for k, name in enumerate(names)]
    known: dict[tuple[Lines | None, str], Section] = {
        (section.lines, section.name): section for section in (earlier.sections if earlier else ())
    }
    prepared: list[Section] = []
    for section in in_threads(lambda each: known.get(each) or prepare(*each), zip(sections, names)):
        prepared.append(section)
        progress(Step("Finding the faces", 0.05 * len(prepared) / len(sections)))
    return _solve(tuple(prepared), parameters or StitchParameters(), tuple(decisions), earlier, part(progress, 0.05, 1))


def _solve(
    sections: tuple[Section, ...],
    parameters: StitchParameters,
    decisions: tuple[Decision, ...],
    earlier: Stitching | None,
    progress: Progress,
) -> Stitching:
    rulings = interpret(decisions, sections)
    registered = register_all(sections, rulings, earlier.interfaces if earlier else (), part(progress, 0, 0.7))
    interfaces: list[Interface] = []

    def tick() -> None:
        progress(Step("Linking ends", 0.7 + 0.3 * len(interfaces) / len(registered)))

    for each in in_threads(lambda k: matched(registered[k], k, rulings, parameters, tick), range(len(registered))):
        interfaces.append(each)
        tick()
    frame = Frame(sections, tuple(each.registration for each in interfaces), parameters.section_thickness_nm)
    before = earlier.frame if earlier else frame
    if (before.sections, before.joints, before.thickness_nm) == (frame.sections, frame.joints, frame.thickness_nm):
        frame = before
    return Stitching(frame, tuple(interfaces), parameters, decisions, rulings)
