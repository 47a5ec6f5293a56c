"""imodmodel, another implementation of the format, writes what we read and reads what we write."""

import mrcfile
import numpy as np
import pytest
from imodmodel import ImodModel
from imodmodel.models import MINX, Contour, ModelHeader, Object, ObjectHeader

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.io import ReadOptions, WriteOptions, read_lines, read_volume, write_lines, write_volume

OPEN, SCATTERED = 8, 512


def model(path, objects=None, scale=None, origin=(0, 0, 0), image_origin=(0, 0, 0), **header):
    objects = objects or [("", OPEN, [[[10.5, 20.5, 3], [11.5, 20.5, 3]]])]
    zero = (0, 0, 0)
    ImodModel(
        header=ModelHeader(**{"xmax": 71, "ymax": 50, "zmax": 20, **header}),
        objects=[
            Object(
                header=ObjectHeader(name=name, flags=flags),
                contours=[Contour(points=np.reshape(points, (-1, 3))) for points in contours],
            )
            for name, flags, contours in objects
        ],
        minx=scale and MINX(oscale=zero, otrans=image_origin, orot=zero, cscale=(scale,) * 3, ctrans=origin, crot=zero),
    ).to_file(path)
    return path


def first(path, **options):
    return read_lines(path, ReadOptions(**options)).paths[0][0]


def test_pixels_become_nm_without_the_z_scale(tmp_path):
    path = model(tmp_path / "a.mod", pixelsize=0.002, units=-6, zscale=1.7)
    np.testing.assert_allclose(first(path), (6, 40, 20), rtol=1e-6)
    assert read_lines(path).metadata["z_scale"] == 1.7
    np.testing.assert_allclose(first(model(path, scale=20, origin=(-100, -200, -300))), (36, 60, 30))
    np.testing.assert_allclose(first(model(path, scale=20, flags=1 << 16)), (41, 5, 20))


def test_an_unknown_or_disputed_pixel_is_asked_for(tmp_path, tomogram):
    for header in ({}, {"scale": 1}, {"scale": 25, "pixelsize": 1.0, "units": -9}):
        path = model(tmp_path / "a.mod", **header)
        with pytest.raises(InputError, match="--voxel-size-nm"):
            read_lines(path)
        np.testing.assert_allclose(first(path, voxel_size_nm=2), (6, 40, 20))
        np.testing.assert_allclose(first(path, tomogram=tomogram), (37.5, 10, 125))


def test_a_model_drawn_on_a_part_or_another_binning_overlays_the_tomogram(tmp_path, tomogram):
    whole = (-1000, -400, -300)
    part = model(tmp_path / "a.mod", scale=25, origin=(-1100, -400, -300), image_origin=whole, flags=1 << 14)
    np.testing.assert_allclose(read_volume(tomogram).to_index(first(part, tomogram=tomogram)), (3, 20, 14))
    binned = model(tmp_path / "b.mod", scale=50, origin=(-1000, 400, -300), xmax=35, ymax=25, zmax=10)
    np.testing.assert_allclose(read_volume(tomogram).to_index(first(binned, tomogram=tomogram)), (6, 40.5, 20.5))


def test_kinds_of_object(tmp_path, caplog):
    path = [[1, 1, 1], [2, 2, 2]]
    objects = [("tubes", OPEN, [path, [], path]), ("membrane", 0, [path]), ("pole", OPEN | SCATTERED, [path])]
    lines = read_lines(model(tmp_path / "a.mod", objects, scale=10))
    assert lines.attributes["label"].tolist() == ["tubes"] * 2 and [mark.label for mark in lines.marks] == ["pole"] * 2
    assert "1 closed contours are left out" in caplog.text
    for only in objects[1:]:
        assert len(read_lines(model(tmp_path / "a.mod", [only], scale=10))) == 1


def test_what_3dmod_will_see(tmp_path, rich, tomogram):
    write_volume(tmp_path / "stamped.mrc", read_volume(tomogram))
    write_lines(tmp_path / "a.mod", rich, options=WriteOptions(tomogram=tmp_path / "stamped.mrc"))
    seen = ImodModel.from_file(tmp_path / "a.mod")
    header, astral = seen.header, seen.objects[0]
    assert (header.xmax, header.ymax, header.zmax, header.objsize) == (71, 50, 20, 4)
    assert (header.pixelsize, header.units, header.zscale) == (2.5, -9, 1.5)
    assert seen.minx.cscale == (25, 25, 25) and seen.minx.ctrans == seen.minx.otrans == (-1000, 400, -300)
    assert not header.flags.current_tilt_angles_are_stored_correctly  # or 3dmod would turn it on a rotated tomogram
    assert astral.header.name == "astral" and astral.color == (1, 0.5, 0) and astral.header.contsize == 2
    assert [(each.header.flags.open, each.header.flags.scattered) for each in seen.objects[1:3]] == [(1, 0), (1, 1)]
    assert astral.contours[0].points[0].tolist() == [4.5, 8.5, 2]


def test_3dmod_is_given_no_reason_to_rescale_when_the_header_was_overridden(tmp_path, rich, tomogram):
    with mrcfile.open(tomogram, "r+") as file:
        file.voxel_size, file.header.origin = 1, (0, 0, 0)
    write_lines(tmp_path / "a.mod", rich, options=WriteOptions(tomogram=tomogram, voxel_size_nm=5))
    seen = ImodModel.from_file(tmp_path / "a.mod")
    assert seen.minx is None and seen.objects[0].contours[0].points[0].tolist() == [22.5, -3.5, 7]


def test_after_an_edit_in_3dmod_no_attribute_lands_on_the_wrong_line(tmp_path, rich, tomogram, caplog):
    write_lines(tmp_path / "a.mod", rich, options=WriteOptions(tomogram=tomogram))
    edited = ImodModel.from_file(tmp_path / "a.mod")
    edited.objects[0].contours.reverse()
    edited.to_file(tmp_path / "a.mod")
    back = read_lines(tmp_path / "a.mod")
    np.testing.assert_allclose(back.paths[0], rich.paths[2], atol=1e-3)
    assert list(back.attributes) == ["label"] and back.outlines and "lost: confidence" in caplog.text


@pytest.mark.parametrize("name", ["two_contour", "multiple_objects", "meshed_curvature"])
def test_public_models(shared, name):
    path = shared(f"formats/{name}_example.mod")
    theirs, lines = ImodModel.from_file(path), read_lines(path)
    contours = [contour.points for each in theirs.objects for contour in each.contours if len(contour.points)]
    assert len(lines) == len(contours)
    angstrom = (np.vstack(contours) - (0.5, 0.5, 0)) * theirs.minx.cscale - theirs.minx.ctrans
    np.testing.assert_allclose(lines.packed.points[:, ::-1] * 10, angstrom, atol=1e-3)
