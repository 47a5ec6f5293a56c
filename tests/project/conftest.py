import shutil

import pytest

from napari_mtcryo import io, simulate
from napari_mtcryo.workflows.project.run import run

SECTION = simulate.stack.SECTION.model_copy(update={"seed": 3, "shape": (44, 176, 176), "tubes": 36})


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """A folder with the tomograms s1, s2 and s10 and, in `project`, an unbroken run. Tests only read it."""
    folder = tmp_path_factory.mktemp("stack")
    tomograms = [folder / "tomograms" / f"s{number}.mrc" for number in (1, 2, 10)]
    for path, (volume, truth) in zip(tomograms, simulate.serial_tomograms(3, SECTION)):
        io.write_volume(path, volume)
        io.write_lines(folder / "truth" / f"{path.stem}.csv", truth)
    assert run(tomograms, folder / "project").complete
    return folder


@pytest.fixture
def stack(finished, tmp_path):
    """The tomograms and the project's folder, in a copy that a test may change."""
    shutil.copytree(finished, tmp_path / "stack")
    return [tmp_path / "stack/tomograms" / f"s{number}.mrc" for number in (1, 2, 10)], tmp_path / "stack/project"


@pytest.fixture(scope="session")
def results():
    """Return a function that gives the bytes of what a run computed."""
    names = "sections/*.csv", "*.csv", "summary.json"
    return lambda folder: {path.relative_to(folder): path.read_bytes() for name in names for path in folder.glob(name)}
