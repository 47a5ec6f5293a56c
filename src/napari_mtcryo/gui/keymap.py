"""Every key of every dock, under the headings of the manual's table."""

from napari_mtcryo.gui.actions import SHARED, Action
from napari_mtcryo.gui.edit.actions import GROUPS
from napari_mtcryo.gui.stitch.actions import ACTIONS

KEYS: dict[str, list[Action]] = {
    "Every dock": SHARED,
    **{f"Edit: {group}": [each for each in actions if each not in SHARED] for group, actions in GROUPS.items()},
    "Stitch": ACTIONS,
}
