"""The choices in measuring a network."""

from typing import Self

from pydantic import Field, model_validator

from napari_mtcryo.core.parameters import Parameters


class MeasureParameters(Parameters):
    """What to measure, and at which scales."""

    centrosome: bool = Field(False, description="Find centrosomes, fit their ellipsoids and measure round them.")
    shell_nm: float = Field(100, ge=10, le=1e5, description="How much a centrosome's ellipsoid grows at each step.")
    short_nm: float = Field(200, gt=0, description="Lines below this length are the short class.")
    long_nm: float = Field(2000, gt=0, description="Lines above this length are the long class.")
    pole_reach_nm: float = Field(1680, gt=0, description="A line reaches its pole if its minus end is this near.")
    contact_nm: float = Field(35, gt=0, le=1000, description="Two lines are in contact where they are this near.")
    shuffle_nm: float = Field(250, gt=0, le=1e5, description="How far lines are moved at most in the random control.")
    curvature_step_nm: float = Field(100, ge=5, description="Bends are measured between chords of this length.")
    edge_nm: float = Field(25, ge=0, le=1e4, description="An end this near the edge of the data counts as cut by it.")
    seed: int = Field(0, ge=0, description="The seed of the random control and of the search for centrosomes.")

    @model_validator(mode="after")
    def _classes_in_order(self) -> Self:
        if self.short_nm > self.long_nm:
            raise ValueError("the short class must end below the long one")
        return self


RADIUS_NM = 10.0
"""The thesis's search radius: above the scatter between people, and below the spacing of two microtubules."""


class CompareParameters(Parameters):
    """When two tracings count as the same."""

    radius_nm: float = Field(RADIUS_NM, gt=0, le=1000, description="Lines this near follow the same tube.")
    least_tracers: int = Field(1, ge=1, description="A consensus keeps the lines that this many tracings hold.")
