"""What can be chosen about stitching. Everything else is estimated from the lines."""

from typing import Literal

from pydantic import Field

from napari_mtcryo.core.parameters import Parameters


class StitchParameters(Parameters):
    """The choices of `stitch`. The defaults suit any stack."""

    section_thickness_nm: float | None = Field(
        None,
        ge=10,
        le=5000,
        description="The thickness at which the sections were cut. Each is stretched back to it, to undo shrinkage.",
    )
    least_probability: float = Field(0.6, ge=0, le=1, description="Links less probable than this are not made.")
    matcher: Literal["field", "weights"] = Field(
        "field", description="The Markov random field, or maximum-weight matching, which ignores neighbours."
    )
    learn_from_decisions: bool = Field(
        False, description="Estimate how far linked ends lie apart from the confirmed links, not from all likely ones."
    )
