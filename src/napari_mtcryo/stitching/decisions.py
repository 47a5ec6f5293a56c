"""What a person decided, in terms that outlast a new solve, a new order of the sections and edits of the lines."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, model_validator

from napari_mtcryo.stitching.faces import Section

_ACROSS_NM = 14.0  # under half the closest spacing of tubes
_ALONG_NM = 400.0


class End(NamedTuple):
    """One end of a line in the stack as it is now."""

    section: int
    tip: int
    """Twice the line's row, plus one for its last point."""


class Place(BaseModel):
    """Where an end was in its section's own frame (zyx), and where it pointed."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    section: str
    line: int
    position_nm: tuple[float, float, float]
    direction: tuple[float, float, float]

    @classmethod
    def of(cls, section: Section, tip: int) -> "Place":
        position, direction = section.tips_nm[tip].round(2).tolist(), section.directions[tip].round(4).tolist()
        return cls(section=section.name, line=section.lines.ids[tip // 2], position_nm=position, direction=direction)

    def is_in(self, section: Section) -> bool:
        """Say whether a section has an end on this very course, as hardly any other section would."""
        if (tip := self.find(section)) is None:
            return False
        offset, direction = section.tips_nm[tip] - self.position_nm, section.directions[tip]
        on_course = np.linalg.norm(np.cross(offset, direction)) < 3 and direction @ self.direction > 0.99
        return bool(on_course or np.abs(offset).max() < 0.02)

    def find(self, section: Section) -> int | None:
        """Return the end that this has become: one on the same course, though it may be trimmed or extended."""
        if self not in section.found:
            offsets, courses = section.tips_nm - self.position_nm, (section.directions + self.direction) / 2
            along = (offsets * courses).sum(1) / np.maximum(np.linalg.norm(courses, axis=1), 1e-9)
            across = np.sqrt(np.maximum((offsets**2).sum(1) - along**2, 0))
            allowed = (_ACROSS_NM + 0.04 * np.abs(along)) * np.where(np.repeat(section.lines.ids, 2) == self.line, 2, 1)
            cost = across / allowed + np.abs(along) / _ALONG_NM
            cost[(section.directions @ self.direction < 0.8) & offsets.round(1).any(1)] = np.inf
            section.found[self] = int(cost.argmin()) if cost.min(initial=np.inf) < 1 else None
        return section.found[self]


class Decision(BaseModel):
    """One answer. A later one about the same end overrules it."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    kind: Literal["link", "no partner", "landmark", "alignment"]
    """A landmark is a link that also aligns its interface. An alignment holds pairs that only do that."""
    ends: tuple[Place, ...]

    @model_validator(mode="after")
    def _counted(self) -> Self:
        count = len(self.ends)
        if not {"no partner": count == 1, "alignment": count >= 4 and count % 2 == 0}.get(self.kind, count == 2):
            raise ValueError(f"a decision of the kind {self.kind!r} cannot have {count} ends")
        return self


@dataclass
class Rulings:
    """The decisions that bear on the stack as it is now."""

    partners: dict[End, End | None] = field(default_factory=dict)
    landmarks: dict[int, list[tuple[int, int]]] = field(default_factory=dict)
    """For an interface, pairs of a lower and an upper tip."""
    chosen: set[int] = field(default_factory=set)
    """The interfaces whose alignment was picked."""
    lost: int = 0
    """How many decisions name an end that is gone, or sections that are no longer neighbours."""

    def settle(self, end: End, partner: End | None) -> None:
        for each in (end, partner):
            if each and (former := self.partners.pop(each, None)):
                del self.partners[former]
        self.partners[end] = partner
        if partner:
            self.partners[partner] = end

    def about(self, interface: int) -> tuple[dict[int, int | None], set[int]]:
        """Return the partner of each decided lower tip, and the decided upper tips."""
        lower = {
            end.tip: partner.tip if partner and partner.section > interface else None
            for end, partner in self.partners.items()
            if end.section == interface
        }
        return lower, {end.tip for end in self.partners if end.section == interface + 1}


def interpret(decisions: Sequence[Decision], sections: Sequence[Section]) -> Rulings:
    numbers = {section.name: number for number, section in enumerate(sections)}

    for place in (place for decision in decisions for place in decision.ends):
        if place.section not in numbers:  # a section that was renamed still has that end
            for number, section in enumerate(sections):
                if place.is_in(section):
                    numbers[place.section] = number

    def find(place: Place) -> End | None:
        tip = place.find(sections[numbers[place.section]]) if place.section in numbers else None
        return None if tip is None else End(numbers[place.section], tip)

    rulings = Rulings()
    for decision in decisions:
        ends = [find(place) for place in decision.ends]
        if decision.kind == "no partner" and ends[0]:
            rulings.settle(ends[0], None)
            continue
        pairs = [sorted((a, b)) for a, b in zip(ends[::2], ends[1::2]) if a and b and abs(a.section - b.section) == 1]
        if not pairs:
            rulings.lost += 1
            continue
        interface, tips = pairs[0][0].section, [(a.tip, b.tip) for a, b in pairs]
        if decision.kind == "alignment":
            rulings.landmarks[interface] = tips
            rulings.chosen.add(interface)
            continue
        rulings.settle(*pairs[0])
        if decision.kind == "landmark":
            earlier = [] if interface in rulings.chosen else rulings.landmarks.get(interface, [])
            rulings.chosen.discard(interface)
            rulings.landmarks[interface] = [(a, b) for a, b in earlier if a != tips[0][0] and b != tips[0][1]] + tips
    return rulings
