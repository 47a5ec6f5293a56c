import pytest
from qtpy.QtGui import QDesktopServices

from gui.conftest import canvas, shown_viewer, viewer  # noqa: F401
from tutorials.page import DOCS, Page
from tutorials.person import Person


@pytest.fixture(scope="module")
def window(qapp, tmp_path_factory):
    """A window of their own, so that the pictures owe nothing to other tests."""
    with shown_viewer(tmp_path_factory.mktemp("home")) as shown:
        yield shown


@pytest.fixture
def person(viewer, qtbot):  # noqa: F811
    viewer.window.resize(1280, 800)
    return Person(viewer, qtbot)


@pytest.fixture
def page(request, person, viewer, capsys, monkeypatch, tmp_path):  # noqa: F811
    """The tutorial that the test is named after, to be followed in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: None)
    name = request.function.__name__.removeprefix("test_").replace("_", "-")
    text = (DOCS / "tutorials" / f"{name}.md").read_text(encoding="utf-8")
    return Page(text.split("\n## Steps\n")[1], person, viewer, capsys)
