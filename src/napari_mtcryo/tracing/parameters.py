"""The settings of the tracer. None needs to be given."""

from typing import Literal

from pydantic import Field

from napari_mtcryo.core.parameters import Parameters

WALL_NM = 4.5
"""The thickness of a tube's wall. The diameter through the middle of the wall is the tracer's unit of length."""


class TraceParameters(Parameters):
    """What is `None` is estimated from the tomogram."""

    preset: Literal["plastic", "cryo"] = Field("plastic", description="Stained sections, or frozen-hydrated samples.")
    sensitivity: float = Field(
        0.5, ge=0, le=1, description="Keep lines whose confidence is at least one minus this. Higher finds more."
    )
    contrast: Literal["dark", "bright"] | None = Field(None, description="How the tubes' walls look.")
    diameter_nm: float | None = Field(None, ge=10, le=60, description="The tubes' outer diameter, in nm.")
    tilt_deg: float | None = Field(
        None, ge=20, le=90, description="The largest tilt of the series, in degrees; 90 for no missing wedge."
    )
    tilt_axis_deg: float | None = Field(
        None, ge=-180, le=180, description="The tilt axis, in degrees from the y axis toward x."
    )
    dual_axis: bool | None = Field(None, description="Whether two tilt series at right angles were combined.")
    beam_axis: Literal["z", "y", "x"] | None = Field(None, description="The axis through the section's thickness.")
    seed_threshold: float | None = Field(
        None, ge=3, le=25, description="The score, in noise levels, from which a line is followed and judged."
    )
    shortest_nm: float = Field(50.0, ge=0, description="Drop shorter lines, in nm.")
    device: Literal["auto", "cpu", "gpu"] = Field("auto", description="Where to match the template.")
    memory_gb: float | None = Field(
        None, ge=0.5, description="Memory to allocate, in GB; by default half of what is free, and 4 at most."
    )
    threads: int | None = Field(None, ge=1, le=1024, description="By default, one for each core that memory allows.")

    @property
    def expected_ring_nm(self) -> float:
        """The diameter through the middle of the wall: the one given, or else the preset's."""
        return (self.diameter_nm or {"plastic": 21.0, "cryo": 26.0}[self.preset]) - WALL_NM
