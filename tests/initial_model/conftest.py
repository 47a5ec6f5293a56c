import mrcfile
import pytest

from napari_mtcryo.simulate.classes import class_averages, protein


@pytest.fixture(scope="session")
def planted():
    """A made-up protein, twelve noisy classes of it, and their poses."""
    atoms = protein(3)
    return atoms, *class_averages(atoms, 12, 40, snr=4, seed=1)


@pytest.fixture
def write_stack(tmp_path):
    """Return a function that writes images with mrcfile, which is independent of the product's reader."""

    def write(images, pixel_size_angstrom=0.0, name="classes.mrcs"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        mrcfile.write(path, images.astype("f4"), overwrite=True, voxel_size=pixel_size_angstrom)
        return path

    return write
