"""The Edit dock: it lays out the parts, and lends them the window while it is in sight."""

from typing import Any

from qtpy.QtWidgets import QLineEdit, QTabWidget

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.gui import saving
from napari_mtcryo.gui.actions import SAVE, SHARED, Action, ActionButton, button_grid
from napari_mtcryo.gui.dock import Dock
from napari_mtcryo.gui.edit import commands
from napari_mtcryo.gui.edit.actions import GROUPS
from napari_mtcryo.gui.edit.choices import Choices
from napari_mtcryo.gui.edit.editor import Editor
from napari_mtcryo.gui.edit.free_slice import FreeSlice
from napari_mtcryo.gui.edit.hand import Hand
from napari_mtcryo.gui.edit.line_views import LineViews
from napari_mtcryo.gui.edit.looks import Looks
from napari_mtcryo.gui.edit.mouse import Mouse
from napari_mtcryo.gui.edit.reviewing import Reviewing
from napari_mtcryo.gui.edit.table import Table
from napari_mtcryo.gui.edit.unfolded import CrossSectionView, UnfoldedView
from napari_mtcryo.gui.empty import Invitation
from napari_mtcryo.gui.jobs import JobBar
from napari_mtcryo.gui.lines.index import Slab
from napari_mtcryo.gui.lines.scene import Scene
from napari_mtcryo.gui.widgets import Form, column

_ACTIONS = [action for group in GROUPS.values() for action in group]
_SAVE = SAVE._replace(help="Save the lines. The first time, this asks where.", run=lambda dock: dock.save())


class EditDock(Dock):
    title, leads_to = "Edit", ("Stitch", "Measure")
    invitation = Invitation("Open a tomogram and its lines, to correct and annotate them.", "traced")
    keyed_actions = (*SHARED, *_ACTIONS)

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.editor = editor = Editor(self.viewer, self.jobs, self)
        self.unfolded, self.cross_section = UnfoldedView(editor), CrossSectionView(editor)
        self.free_slice, self.hand, self.saves = FreeSlice(editor), Hand(editor), JobBar(reports_to=self.jobs)
        self._views = LineViews(self.viewer, self.unfolded, self.cross_section, self.free_slice)
        self.table, self.looks, self.reviewing = Table(editor), Looks(editor), Reviewing(editor)
        self.mouse = Mouse(editor, self.hand, self.free_slice, lambda: self.seen)
        self.choices = Choices(editor)
        self.label_field = QLineEdit(placeholderText="Such as KMT", toolTip="What “Label lines” calls the lines.")
        self.mark_field = QLineEdit(placeholderText="Pole1, Pole2, …", toolTip="What “Place point” calls the point.")
        self.buttons: dict[str, Any] = {
            each.name: ActionButton(each, self.run) for each in _ACTIONS if each is not SAVE
        }
        self.buttons["Save"] = self.save_button = ActionButton(_SAVE, self.run)
        self.main_button = self.buttons["Review"]
        self.main_button.setProperty("role", "main")
        self._lay_out()

        for field, name in ((self.label_field, "label"), (self.mark_field, "mark_label")):
            field.textChanged.connect(lambda text, name=name: setattr(editor, name, text.strip()))
            field.returnPressed.connect(field.clearFocus)  # which gives the keys back
        editor.tool_chosen.connect(self._show_tool)
        editor.document_chosen.connect(self._enable)
        editor.tomogram_chosen.connect(self._enable)
        self.seen_changed.connect(self._lend_window)
        lines, tomogram = self.choices.lines, self.choices.tomogram
        self.keep_on_canvas(lambda: (tomogram.layer, lines.layer), tomogram, lines)
        self.closing.connect(self._clear_window)
        self._enable()

    @property
    def slab(self) -> Slab | None:
        """The free slice if it is shown, and otherwise napari's slice if that is."""
        scene = Scene.of(self.viewer)
        return self.free_slice.slab if self.free_slice.on else scene.slab if scene else None

    def run(self, action: Action) -> None:
        super().run(action)
        self._show_tool()

    def result_layer(self) -> Any:
        return self.choices.lines.layer

    def take(self, layer: Any) -> None:
        self.choices.lines.choose(layer)
        self.choices.tomogram.choose_tomogram_of(layer)

    def step_history(self, back: bool) -> None:
        self.reviewing.undone(commands.step_history(self.editor, back))

    def review(self) -> None:
        self.tabs.setCurrentWidget(self.reviewing.parentWidget())
        self.jobs.say("")
        self.reviewing.start()

    def save(self, ask: bool = False) -> None:
        if self.editor.document is None:
            raise InputError("There are no lines to save.")
        saving.save(self, self.saves, self.editor.document, self.editor.image_layer, ask)

    def _lay_out(self) -> None:
        grids = {group: button_grid(self.buttons[each.name] for each in actions) for group, actions in GROUPS.items()}
        pages: dict[str, list[Any]] = {
            "Change": [grids["Change"]],
            "Annotate": [grids["Annotate"], Form(("Line label", self.label_field), ("Point label", self.mark_field))],
            "Review": [self.reviewing, grids["Review"]],
            "See": [grids["See"], self.looks],
            "File": [grids["File"]],
        }
        self.tabs = QTabWidget()
        for title, widgets in pages.items():
            page = column(*widgets)
            page.layout().setContentsMargins(2, 4, 2, 2)
            page.layout().addStretch()
            self.tabs.addTab(page, title)
        self.lay_out(self.choices, grids["General"], self.saves, self.tabs, self.table, stretching=self.table)

    def _enable(self) -> None:
        has_lines = self.editor.document is not None
        self.empty.setVisible(not has_lines and self.editor.image_layer is None)
        self.table.setVisible(has_lines)
        for button in (self.main_button, self.save_button, *self.next_buttons.values()):
            button.setEnabled(has_lines)

    def _show_tool(self) -> None:
        for action in _ACTIONS:
            if action.tool:
                self.buttons[action.name].setChecked(action.tool == self.editor.tool)

    def _lend_window(self) -> None:
        self._views.show_in_window(self.seen)
        self.hand.set_visible(self.seen)

    def _clear_window(self) -> None:
        for part in (self.choices, self.mouse, self.hand, self._views):
            part.let_go()
