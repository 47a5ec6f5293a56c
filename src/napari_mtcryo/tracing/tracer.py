"""From a tomogram to its lines: match the template, propose, judge, link, and judge again."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.core.headings import counted
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.progress import Progress, Step, part, silent
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.tracing import device
from napari_mtcryo.tracing.field import Field, field_of, scene_of
from napari_mtcryo.tracing.linking import linked
from napari_mtcryo.tracing.masking import around_mask, in_mask
from napari_mtcryo.tracing.parameters import TraceParameters
from napari_mtcryo.tracing.pieces import Pieces, apart, grown, judged, stretches
from napari_mtcryo.tracing.proposing import proposals
from napari_mtcryo.tracing.scarcity import discounted
from napari_mtcryo.tracing.strands import Strands
from napari_mtcryo.tracing.survey import sighting, survey
from napari_mtcryo.tracing.tiles import Budget

Matcher = Callable[[Volume, TraceParameters, Progress], Field]
DEFAULTS = TraceParameters()
POINT_SPACING_NM = 10.0


@dataclass(frozen=True, eq=False)
class Tracing:
    """`candidates` are all lines that might be tubes, the most confident first, in `field` and within `mask`."""

    candidates: Lines
    field: Field
    parameters: TraceParameters
    mask: Volume | None = None

    def select(self, sensitivity: float) -> Lines:
        """Return the lines whose confidence is at least one minus `sensitivity`. Their ids do not depend on it."""
        return self.candidates.take(self._kept(sensitivity))

    def _kept(self, sensitivity: float) -> NDArray[np.bool_]:
        return self.candidates.attributes["confidence"] >= 1 - sensitivity - 1e-9

    @property
    def lines(self) -> Lines:
        """The candidates that the parameters' sensitivity keeps."""
        return self.select(self.parameters.sensitivity)

    @property
    def near_misses(self) -> Lines:
        """The other candidates."""
        return self.candidates.take(~self._kept(self.parameters.sensitivity))

    @property
    def estimates(self) -> dict[str, Any]:
        """What was used, under the names of the parameters that override it."""
        return self.field.estimates | {"seed_threshold": _seed_threshold(self.field, self.parameters)}

    @property
    def warnings(self) -> list[str]:
        """What a person should know about the result."""
        beam = self.field.scene.wedge.beam_axis
        on_side = f"the section lies on its side, with its thickness in {beam}. The lines are in the file's own frame."
        nothing = (
            "no microtubules were found. If there are some, check the voxel size, the preset, and that any mask is 3D."
        )
        return [on_side] * (beam != "z") + [nothing] * (not len(self.lines))

    def summary(self, sensitivity: float | None = None) -> str:
        """Return a sentence on what was found."""
        lines, found = self.lines if sensitivity is None else self.select(sensitivity), self.estimates
        if not len(lines):
            return "No lines."
        return (
            f"{counted(len(lines), 'line')}, {lines.lengths_nm.sum() / 1000:,.1f} µm in all; "
            f"{found['contrast']} tubes of {found['diameter_nm']:g} nm."
        )


def _seed_threshold(field: Field, parameters: TraceParameters) -> float:
    return parameters.seed_threshold or field.seed_threshold


def match(
    volume: Volume, parameters: TraceParameters = DEFAULTS, progress: Progress = silent, budget: Budget | None = None
) -> Field:
    """Return the score and direction fields. What the parameters leave open is estimated."""
    if budget is None:
        budget = Budget(device.choose(parameters.device), parameters.memory_gb, parameters.threads)
        logging.getLogger(__name__).info("Matching on the %s.", budget.device.name)
    scene = scene_of(volume, parameters, budget, part(progress, 0, 0.3))
    tubes = survey(scene, parameters, budget, part(progress, 0.3, 0.35))
    shares = np.linspace(0.35, 1, len(tubes) + 1)
    fields = [field_of(scene, tube, budget, part(progress, *shares[k : k + 2])) for k, tube in enumerate(tubes)]
    return max(fields, key=lambda field: sighting(field, 3000).length_nm // 30) if len(fields) > 1 else fields[0]


def _cut(field: Field, strands: Strands, mask: Volume | None) -> NDArray[np.bool_]:
    """Return (n, 2) whether the data, or the mask, stops before a tube's end could be seen."""
    ring, image, (low, high) = field.tube.ring_nm, field.scene.image, field.scene.bounds_nm
    tips, outward = strands.points[strands.ends].reshape(-1, 3), strands.outward(6).reshape(-1, 3)
    beyond = tips + 1.5 * ring * outward
    leaves = (np.minimum(beyond - low, high - beyond) < 0.3 * ring).any(axis=1)
    corners = np.rint(image.to_index(beyond)).astype(int)[:, None] + np.array(list(np.ndindex(2, 2, 2)))
    blank = ~image.data[*np.clip(corners, 0, np.array(image.shape) - 1).T].any(axis=0)
    return (leaves | blank | ~in_mask(mask, tips + ring / 2 * outward)).reshape(-1, 2)


def _as_lines(field: Field, pieces: Pieces, shortest_nm: float, mask: Volume | None) -> Lines:
    strands, confidence = pieces.strands, pieces.confidence.round(3)
    order = np.argsort(-confidence, kind="stable")
    order = order[strands.lengths[order] >= shortest_nm]
    points = strands.between(strands.ends[order].astype(float), POINT_SPACING_NM)
    return Lines.from_packed(
        points.points,
        points.offsets,
        attributes={"confidence": confidence[order]},
        end_attributes={"cut": _cut(field, strands, mask)[order]},
        outlines=(field.outline,),
    )


def trace_field(
    field: Field, parameters: TraceParameters = DEFAULTS, mask: Volume | None = None, progress: Progress = silent
) -> Tracing:
    """Trace in a stored field. Only `sensitivity`, `seed_threshold` and `shortest_nm` still have an effect."""
    budget, ring = Budget(device.cpu(), parameters.memory_gb, parameters.threads), field.tube.ring_nm
    batches = proposals(field, _seed_threshold(field, parameters), budget.array(field.score.shape, np.uint8))
    found, proposed_nm = [], 0.0
    for pieces, rough, share in budget.stream(
        lambda batch: (stretches(field, judged(field, batch[0])), *batch), batches
    ):
        found.append(pieces)
        proposed_nm += rough.lengths.sum()
        progress(Step("Following lines", 0.7 * share))
    pieces = apart(field, Pieces.joined(found))
    chains, alone = linked(pieces.strands, ring)
    everything = [*chains.batches(4000), *pieces.strands.take(alone).batches(4000)]
    found = list(budget.each(partial(grown, field), everything, "Judging lines", part(progress, 0.7, 0.95)))
    pieces = apart(field, Pieces.joined(found))
    chains, alone = linked(pieces.strands, ring)  # lines that have grown may meet now
    found = list(budget.stream(partial(grown, field), chains.batches(2000)))
    pieces = discounted(field, apart(field, Pieces.joined([pieces.take(alone), *found])), proposed_nm)
    progress(Step("Judging lines", 1.0))
    if mask is not None:
        pieces = pieces.between(pieces.strands.runs(np.where(in_mask(mask, pieces.strands.points), 1e-6, -1)), field)
    return Tracing(_as_lines(field, pieces, parameters.shortest_nm, mask), field, parameters, mask)


def trace(
    volume: Volume,
    parameters: TraceParameters = DEFAULTS,
    mask: Volume | None = None,
    progress: Progress = silent,
    matcher: Matcher | None = None,
) -> Tracing:
    """Trace the microtubules in a tomogram, or in the part of it where `mask`, on any grid, is above zero.

    `matcher` stands in for `match`, to do that part elsewhere.
    """
    if mask is not None:
        mask = Volume(np.asarray(mask.data), mask.voxel_size_nm, mask.origin_nm)
        volume = around_mask(volume, mask)
    return trace_field(
        (matcher or match)(volume, parameters, part(progress, 0, 0.8)), parameters, mask, part(progress, 0.8, 1)
    )
