"""Follow a tutorial as it is written, so that its steps stand only in the page. From "## Steps" on:

| the page says | and this |
|---|---|
| choose **File > Open** | goes through the menus |
| choose **Entry** | picks it in a drop-down list |
| click **Name**, tick **Name**, open the **Name** tab | clicks it |
| click the first “Text” item, click the eye of **layer** | clicks it in its list |
| press `Key` | types it |
| ... and enter `name` | answers the file dialog that the action opens |
| type `text` in **Name** | fills in that row of a form |
| any other **Name**, `Key` or “text” | must be in the window, with each number within a third of the page's |
| a block of `sh` or `python`, a block of `text` | is run; must have been printed |
| a picture | is taken, if `MTCRYO_PICTURES` names a folder for it |

What needs a hand and an eye, such as a click in the canvas, is left to the test, which calls `up_to` that phrase.
"""

import math
import os
import re
import shlex
import textwrap
from functools import partial
from pathlib import Path

from PIL import Image, ImageQt
from qtpy.QtTest import QTest

from napari_mtcryo import cli

DOCS = Path(__file__).resolve().parents[2] / "docs"
_NAME, _CODE = r"\*\*([^*]+)\*\*", r"`([^`]+)`"
_FORMS = {
    "block": r"```(\w+)\n(.*?)```",
    "picture": r"!\[[^]]*\]\(([^)]+)\)",
    "choose": f"choose {_NAME}",
    "click": f"(?:click|tick) {_NAME}",
    "tab": f"open the {_NAME} tab",
    "eye": f"click the eye of {_NAME}",
    "item": "click the first “([^”]+)” item",
    "press": f"press {_CODE}",
    "type": f"type {_CODE} in {_NAME}",
    "name": _NAME,
    "key": r"`((?:Ctrl\+|Shift\+)*(?:[A-Z]|Esc|Del))`",
    "quote": "“([^”]+)”",
}
_FORMS = {kind: re.compile(form.replace(" ", r"\s+"), re.IGNORECASE | re.DOTALL) for kind, form in _FORMS.items()}
_DIALOG = re.compile(rf",?\s+and\s+enter\s+{_CODE}")
_NUMBER = r"\d+(?:[.,]\d+)*"


def says(expected, text):
    """Say whether a text holds the expected words, with about the same numbers. "…" stands for anything."""
    words = re.split(_NUMBER, " ".join(expected.split()))
    pattern = f"({_NUMBER})".join(map(re.escape, words)).replace("…", ".*?")
    numbers = [float(each.replace(",", "")) for each in re.findall(_NUMBER, expected)]
    return any(
        all(math.isclose(float(a.replace(",", "")), b, rel_tol=1 / 3) for a, b in zip(found.groups(), numbers))
        for found in re.finditer(pattern, " ".join(text.split()))
    )


class Page:
    def __init__(self, text, person, viewer, capsys):
        self._left, self._person, self._viewer, self._capsys = text, person, viewer, capsys
        self.variables, self.printed = {}, ""

    def up_to(self, phrase):
        """Do all that comes before a phrase."""
        found = re.search(r"\s+".join(map(re.escape, phrase.split())), self._left)
        assert found, f"the rest of the page does not say {phrase!r}"
        before, self._left = self._left[: found.start()], self._left[found.end() :]
        self._follow(before)

    def finish(self):
        before, self._left = self._left, ""
        self._follow(before)

    def _follow(self, text):
        while matches := [(found, kind) for kind, form in _FORMS.items() if (found := form.search(text))]:
            found, kind = min(matches, key=lambda each: each[0].start())
            words = [each if kind == "block" else " ".join(each.split()) for each in found.groups()]
            act, text = partial(getattr(self, f"_{kind}"), *words), text[found.end() :]
            if dialog := _DIALOG.match(text):
                self._person.answering(dialog[1], act)
            else:
                act()
            if kind not in ("name", "key", "quote", "picture"):
                self._person.wait()

    def _choose(self, name):
        self._person.choose_in_menu(*name.split(" > ")) if " > " in name else self._person.choose_in_list(name)

    def _click(self, name):
        self._person.click(name)

    def _tab(self, name):
        self._person.click_tab(name)

    def _eye(self, layer):
        self._person.click_eye(layer)

    def _item(self, beginning):
        self._person.click_item(beginning)

    def _key(self, keys):
        assert keys in self._person.live_keys(), f"no dock in sight has the key {keys}"

    def _press(self, keys):
        self._key(keys)
        self._person.press(keys)

    def _type(self, text, name):
        self._person.type_in(name, text)

    def _name(self, name):
        assert name in self._person.reads(), f"the window does not show {name}"

    def _quote(self, words):
        texts = self._person.reads()
        assert any(says(words, text) for text in texts), f"“{words}” is not among {[t for t in texts if len(t) > 20]}"

    def _block(self, language, body):
        body = textwrap.dedent(body)
        if language == "text":
            assert says(body, self.printed), f"the page expects\n{body}but this was printed:\n{self.printed}"
            return
        self._capsys.readouterr()
        if language == "python":
            exec(body, self.variables)
        else:
            for program, *arguments in map(shlex.split, body.splitlines()):
                if program == "napari":
                    assert arguments[:2] == ["--plugin", "napari-mtcryo"]
                    self._viewer.open(arguments[2:], plugin=arguments[1])
                else:
                    assert (program, cli.main(arguments)) == ("mtcryo", 0)
        self.printed = self._capsys.readouterr().out.replace(os.sep, "/")

    def _picture(self, link):
        if not (folder := os.environ.get("MTCRYO_PICTURES")):
            return
        self._viewer.status = ""
        QTest.qWait(500)  # for what is redrawn only after a pause
        assert not [text for text in self._person.reads() if str(Path.cwd().parent) in text], "it would show a path"
        picture = ImageQt.fromqpixmap(self._person.window.grab()).convert("RGB")
        picture = picture.quantize(256, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE)
        picture.save(Path(folder) / Path(link).name, optimize=True)
