"""What a simulated tomogram shows, and how it was recorded."""

from typing import Literal

from pydantic import Field

from napari_mtcryo.core.parameters import Parameters


class Specimen(Parameters):
    """A stained plastic section by default. Densities are relative to a tube's wall, and counts are per volume."""

    seed: int = 0
    shape: tuple[int, int, int] = Field((64, 192, 192), description="Voxels along z, y and x.")
    voxel_size_nm: float = Field(2.4, gt=0)

    tubes: int = Field(14, ge=0)
    layout: Literal["scattered", "fan", "bundles"] = "fan"
    diameter_nm: float = Field(21.0, gt=0, description="A tube's outer diameter.")
    wall_nm: float = Field(4.5, gt=0, description="The thickness of its wall.")
    flattening: float = Field(0.0, ge=0, lt=1, description="The share of its height that a tube lost in the beam.")
    lumen: float = Field(0.0, description="The density inside a tube.")
    clearing: float = Field(0.0, description="How much lighter than the cytoplasm a tube and its surroundings are.")
    unevenness: float = Field(0.2, ge=0, description="How much the stain varies along and between tubes.")
    mean_length_nm: float = Field(1500.0, gt=0)
    persistence_nm: float = Field(25_000.0, gt=0, description="The length over which a tube forgets its direction.")
    kinks_per_um: float = Field(0.0, ge=0)

    texture: float = Field(0.25, ge=0, description="The standard deviation of the cytoplasm.")
    texture_slope: float = Field(2.5, description="Its power falls with this power of the frequency.")
    grain_nm: float = Field(2.5, gt=0, description="Its finest scale.")
    granules_per_um3: float = Field(3000.0, ge=0)
    granule_density: float = 0.7
    vesicles: int = Field(2, ge=0)
    sheets: int = Field(1, ge=0, description="Single and double membranes.")
    membrane_density: float = 1.0
    filaments: int = Field(0, ge=0, description="Solid fibres, such as actin.")
    tubules: int = Field(0, ge=0, description="Hollow tubes of membrane, wider than a microtubule.")
    beads: int = Field(3, ge=0)
    vacuum_nm: float = Field(0.0, ge=0, description="The empty depth above and below the section.")

    tilt_deg: float = Field(60.0, gt=0, lt=90)
    tilt_step_deg: float = Field(2.0, gt=0)
    dual_axis: bool = True
    misalignment_nm: float = Field(0.0, ge=0, description="How far the images of the series lie from their places.")
    blur_nm: float = Field(1.4, ge=0)
    defocus_nm: float = Field(0.0, ge=0, description="Above zero, the images have phase contrast at 300 kV.")
    noise: float = Field(0.3, ge=0, description="The detector's noise, as it appears in the volume.")
    softening: float = Field(0.0, ge=0, description="Favours low frequencies, as iterative reconstruction does.")
    smoothing_nm: float = Field(0.0, ge=0, description="A low-pass filter on signal and noise alike.")


CRYO = Specimen(
    shape=(80, 224, 224),
    voxel_size_nm=2.0,
    tubes=7,
    diameter_nm=26.0,
    wall_nm=5.0,
    unevenness=0.05,
    texture=0.18,
    dual_axis=False,
    tilt_step_deg=3.0,
    blur_nm=0.8,
    defocus_nm=4500.0,
    noise=0.35,
    smoothing_nm=1.0,
)
