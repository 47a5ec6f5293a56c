"""The settings of an initial model."""

from typing import Literal

from pydantic import Field, field_validator

from napari_mtcryo.core.parameters import Parameters

SMOOTHNESS = 10.0
"""The paper's weight of smoothness in the deconvolution of raw particles."""


class InitialModelParameters(Parameters):
    """Everything but the symmetry is estimated or has a default that suits most classes."""

    symmetry: str = Field("C1", description="Point group on RELION's axes: Cn, Dn, T, O or I.")
    seed: int = Field(0, ge=0, le=2**31 - 1, description="The same seed gives the same result.")
    method: Literal["gaussian", "gibbs", "paper"] = Field(
        "gaussian",
        description="gaussian searches and samples under Gaussian noise. gibbs searches so too, then runs the Gibbs "
        "sampler of Joubert and Habeck. paper is their whole schedule, from one random start.",
    )
    starts: int | None = Field(
        None,
        ge=2,
        le=200,
        description="Independent searches: by default 6, or 12 under symmetry. "
        "Up to three times as many run if they disagree.",
    )
    contrast: Literal["dark", "bright"] | None = Field(None, description="How protein looks against the solvent.")
    diameter_angstrom: float | None = Field(None, ge=20, le=10_000, description="The particle's greatest width.")
    centre: bool = Field(True, description="Centre the particle in each class first.")
    set_aside_junk: bool = Field(True, description="Leave out classes that the others' model cannot explain.")
    atoms: int | None = Field(
        None,
        ge=10,
        le=10_000,
        description="Atoms in the final model. By default, enough to be a pixel in size; 2,000 for paper.",
    )
    steps: int | None = Field(
        None, ge=100, le=100_000, description="Steps of the final sampler. By default 1,400, or 5,000 for paper."
    )
    points: int = Field(10_000, ge=100, le=100_000, description="Points that the Gibbs sampler makes of each image.")
    smoothness: float = Field(
        SMOOTHNESS, ge=0, le=1e6, description="The weight of smoothness when raw particles are deconvolved."
    )

    @field_validator("symmetry")
    @classmethod
    def _known(cls, name: str) -> str:
        name = name.strip().upper()
        name = "I" if name == "I2" else name
        order = name[1:].lstrip("0")
        if name[:1] in ("C", "D") and order.isdecimal() and len(order) < 3:
            return f"{name[0]}{int(order)}"
        if name in ("T", "O", "I"):
            return name
        raise ValueError("the symmetry must be C1 to C99, D1 to D99, T, O or I (RELION's I2)")


class SaveOptions(Parameters):
    """The form in which a model is written."""

    map_box: int | None = Field(
        None,
        ge=16,
        le=1024,
        multiple_of=2,
        description="The map's width in voxels, an even number. By default it spans the classes' box.",
    )
    map_pixel_size_angstrom: float | None = Field(
        None, ge=0.2, le=100, description="The map's voxel size. By default the classes'."
    )
    atoms_format: Literal["cif", "pdb"] = Field("cif", description="The format of the atoms' file.")
