import numpy as np
import pandas as pd
import pytest
import starfile

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.geometry import unit
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.io import ReadOptions, WriteOptions, read_lines, write_lines

CENTRED = [f"rlnCenteredCoordinate{axis}Angst" for axis in "XYZ"]
FRAME = [f"rlnTomoSubtomogram{angle}" for angle in ("Rot", "Tilt", "Psi")]
CENTRE_XYZ = np.array([100 + 2.5 * 35.5, -40 + 2.5 * 25, 30 + 2.5 * 10])


def matrix(rot, tilt, psi):
    """RELION's matrix: the axes turn about z, then y, then z."""
    (ca, cb, cg), (sa, sb, sg) = np.cos(np.radians([rot, tilt, psi])), np.sin(np.radians([rot, tilt, psi]))
    about_y = np.array([[cb, 0, -sb], [0, 1, 0], [sb, 0, cb]])
    return np.array([[cg, sg, 0], [-sg, cg, 0], [0, 0, 1]]) @ about_y @ np.array([[ca, sa, 0], [-sa, ca, 0], [0, 0, 1]])


@pytest.fixture
def particles(tmp_path, tomogram):
    def write(lines, **options):
        write_lines(tmp_path / "a.star", lines, options=WriteOptions(tomogram=tomogram, **options))
        return starfile.read(tmp_path / "a.star", always_dict=True, parse_as_string=["rlnTomoName"])["particles"]

    return write


def test_particles_have_every_helical_column_and_turn_a_reference_onto_the_tube(particles):
    turn = np.linspace(0, 6, 500)
    helix = np.c_[60 * turn, 150 * np.sin(turn), 150 * np.cos(turn)]
    table = particles(Lines.from_paths([helix, [[0, 0, 0], [100, 0, 0]], [[0, 0, 0], [0, 0, -50]]]), spacing_nm=4)
    assert table.rlnHelicalTubeID.unique().tolist() == [1, 2, 3] and set(table.rlnTomoName) == {"TS_01"}
    fixed = [
        "rlnAngleRot",
        "rlnAngleTilt",
        "rlnAnglePsi",
        "rlnAngleTiltPrior",
        "rlnAnglePsiPrior",
        "rlnAnglePsiFlipRatio",
    ]
    assert (table[fixed] == [0, 90, 0, 90, 0, 0.5]).all(axis=None)
    np.testing.assert_allclose(table[CENTRED].iloc[0], ([150, 0, 0] - CENTRE_XYZ) * 10)
    for _, tube in table.groupby("rlnHelicalTubeID"):
        steps = np.diff(tube[CENTRED], axis=0)
        np.testing.assert_allclose(np.linalg.norm(steps, axis=1), 40, atol=0.02)
        np.testing.assert_allclose(tube.rlnHelicalTrackLengthAngst, 40 * np.arange(len(tube)))
        frames = np.array([matrix(*angles) @ matrix(0, 90, 0) for angles in tube[FRAME].to_numpy()])
        assert (np.sum(frames[:-1, :, 2] * unit(steps), axis=1) > 0.999).all()
        assert np.abs(np.sum(frames[1:, :, 0] * frames[:-1, :, 1], axis=1)).max() < 1e-3  # no twist


def test_known_polarity_runs_from_minus_to_plus(particles, tmp_path):
    path = [[0, 0, 0], [0, 0, 82]]
    table = particles(Lines.from_paths([path] * 2, end_attributes={"polarity": [["plus", "minus"], ["", ""]]}))
    polar, unknown = (tube for _, tube in table.groupby("rlnHelicalTubeID"))
    assert (np.diff(polar[CENTRED[0]]) < 0).all() and (np.diff(unknown[CENTRED[0]]) > 0).all()
    assert set(polar.rlnAnglePsiFlipRatio) == {0} and set(unknown.rlnAnglePsiFlipRatio) == {0.5}
    np.testing.assert_allclose(matrix(*polar[FRAME].iloc[0]) @ matrix(0, 90, 0)[:, 2], (-1, 0, 0), atol=1e-4)
    back = read_lines(tmp_path / "a.star")
    assert back.end_attributes["polarity"][0].tolist() == ["minus", "plus"] and back.paths[0][0, 2] == pytest.approx(82)


@pytest.mark.parametrize(("name", "written"), [("001", "001"), ('=a "b"\n#5%', "=a__b___5%"), ("_x", "tomogram_x")])
def test_a_name_stays_one_cell(particles, rich, name, written, caplog):
    assert set(particles(rich, tomogram_name=name).rlnTomoName) == {written}
    assert name == written or written in caplog.text


def test_refined_particles_are_shifted_ordered_and_chosen_by_tomogram(tmp_path, tomogram):
    table = pd.DataFrame({"rlnTomoName": ["001", "001", "002"], "rlnHelicalTubeID": 5})
    table[CENTRED], table["rlnHelicalTrackLengthAngst"] = [[100, 0, 0], [0, 0, 0], [9, 9, 9]], [100, 0, 0]
    table[FRAME], table[[f"rlnOrigin{axis}Angst" for axis in "XYZ"]] = [30, 40, 50], [10, 20, 30]
    starfile.write({"particles": table}, tmp_path / "a.star")
    with pytest.raises(InputError, match=r"001, 002.*--tomogram-name"):
        read_lines(tmp_path / "a.star", ReadOptions(tomogram=tomogram))
    with pytest.raises(InputError, match="size is needed"):
        read_lines(tmp_path / "a.star", ReadOptions(tomogram_name="001"))
    lines = read_lines(tmp_path / "a.star", ReadOptions(tomogram=tomogram, tomogram_name="001"))
    expected = CENTRE_XYZ + np.array([[0, 0, 0], [10, 0, 0]]) - matrix(30, 40, 50) @ [1, 2, 3]
    np.testing.assert_allclose(lines.paths[0][:, ::-1], expected)


def test_relion_4_counts_pixels_of_the_tilt_series(tmp_path, tomogram):
    optics = pd.DataFrame({"rlnOpticsGroup": [1, 2], "rlnTomoTiltSeriesPixelSize": [2.0, 3.0], "rlnImagePixelSize": 8})
    table = pd.DataFrame({"rlnHelicalTubeID": [1], "rlnOpticsGroup": 1})
    table[[f"rlnCoordinate{axis}" for axis in "XYZ"]] = [100, 200, 300]
    starfile.write({"optics": optics, "particles": table}, tmp_path / "a.star")
    np.testing.assert_allclose(read_lines(tmp_path / "a.star").paths[0], [[60, 40, 20]])
    np.testing.assert_allclose(read_lines(tmp_path / "a.star", ReadOptions(tomogram=tomogram)).paths[0], [[90, 0, 120]])


def test_public_star_files(shared):
    with pytest.raises(InputError, match=r"rlnDetectorPixelSize is 8\.2.*--voxel-size-nm"):
        read_lines(shared("lines/doublets.star"))
    lines = read_lines(shared("lines/doublets.star"), ReadOptions(voxel_size_nm=0.82))
    assert len(lines) == 9
    np.testing.assert_allclose(lines.paths[0][0] / 0.82, (71.771194, 681.985998, 17))
    with pytest.raises(InputError, match="no particles"):
        read_lines(shared("formats/sample_data_model.star"))
