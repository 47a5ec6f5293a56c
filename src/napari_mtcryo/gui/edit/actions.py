"""Every action of the Edit dock. Buttons, shortcuts and the list of keys are all made from this."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from napari_mtcryo.gui.actions import REDO, SAVE, UNDO, Action
from napari_mtcryo.gui.edit import commands, shapes, tracer

if TYPE_CHECKING:
    from napari_mtcryo.gui.edit.dock import EditDock


def _tool(name: str, keys: str, tool: str, help: str) -> Action:
    def choose(dock: "EditDock") -> None:
        dock.editor.choose_tool("select" if dock.editor.tool == tool else tool)
        dock.jobs.say(f"{help} Esc leaves the tool." if dock.editor.tool == tool else "")

    return Action(name, keys, help, choose, tool)


def _do(name: str, keys: str, help: str, command: Callable[..., object], *arguments: object) -> Action:
    return Action(name, keys, help, lambda dock: command(dock.editor, *arguments))


def _turn(name: str, keys: str, about_down: int, about_across: int) -> Action:
    return Action(name, keys, "Turn the free slice by 5°.", lambda dock: dock.free_slice.turn(about_down, about_across))


def _walk(name: str, keys: str, direction: int) -> Action:
    help = "Select the neighbouring line in the table, and fly to it."
    return Action(name, keys, help, lambda dock: commands.next_line(dock.editor, dock.table.ids, direction))


_AT_END = "the end nearer to the pointer"

GROUPS: dict[str, list[Action]] = {
    "General": [
        Action("Review", "R", "Look for doubtful places, and fly to the worst.", lambda dock: dock.review()),
        SAVE,
        UNDO,
        REDO,
    ],
    "Change": [
        _do(
            "Select",
            "Esc",
            "Click a line; Shift-click adds one. Drag a handle to move it. A second press drops the selection.",
            commands.put_down,
        )._replace(tool="select"),
        _do("Select all", "Ctrl+A", "Select every line that passes the filter.", commands.select_all),
        _tool("Trace a tube", "T", "seed", "Click the middle of a missed tube."),
        _tool("Draw", "D", "draw", "Click point after point."),
        _tool("Lengthen", "L", "lengthen", "Click beyond an end of the selected line."),
        _do("Trace on", "Shift+L", f"Follow the tube from {_AT_END}, or from all ends of several.", tracer.trace_on),
        _tool("Shorten", "S", "shorten", "Click where a line should end. Its shorter side goes."),
        _do("Trim", "Shift+S", f"Take 10 nm off {_AT_END}, or off all ends of several lines.", commands.trim),
        _tool("Split", "X", "split", "Click where a line should be cut."),
        Action(
            "Split at slice",
            "Shift+X",
            "Cut the selected lines where they cross the free slice, or else the 2D slice.",
            lambda dock: commands.split_at_slice(dock.editor, dock.slab),
        ),
        _do("Connect", "C", "Make one line of the selected ones.", commands.connect),
        _do("Delete", "Del Backspace", "Delete the selected lines.", commands.delete),
        _tool("Move point", "M", "move", "Click where the selected line's nearest point should be."),
        _tool("Insert point", "I", "insert", "Click where the selected line should have another point."),
        _tool("Erase point", "E", "erase", "Click a point of a line."),
        _do("Snap to centre", "G", "Move the selected lines onto the axes of their tubes.", tracer.snap),
    ],
    "Annotate": [
        _do("First end", "Q Home", "Fly to the line's first end.", commands.go_to_end, 0),
        _do("Last end", "W End", "Fly to the line's last end.", commands.go_to_end, 1),
        _do("Back along", ",", "Move the pointer 10 nm towards the first end.", commands.slide, -1),
        _do("On along", ".", "Move the pointer 10 nm towards the last end.", commands.slide, 1),
        _do("Open", "O", f"Call {_AT_END} open.", commands.set_shape, "open"),
        _do("Closed", "K", f"Call {_AT_END} closed.", commands.set_shape, "closed"),
        _do("Unclear", "U", f"Call {_AT_END} unclear.", commands.set_shape, "unclear"),
        _do("Clear end", "0", f"Clear the shape of {_AT_END}, and the line's polarity.", commands.clear_end),
        _do("Plus end", "+ =", f"Call {_AT_END} plus, and the other minus.", commands.set_polarity, "plus"),
        _do("Minus end", "-", f"Call {_AT_END} minus, and the other plus.", commands.set_polarity, "minus"),
        _tool("Place point", "P", "mark", "Click to place a labelled point, such as a pole."),
        _tool("Remove point", "Shift+P", "unmark", "Click a labelled point."),
        _do("Label lines", "B", "Give the selected lines the label that is typed below.", commands.set_label),
    ],
    "Review": [
        Action("Accept", "Y", "Answer yes, and fly to the next.", lambda dock: dock.reviewing.answer(True)),
        Action("Reject", "N", "Answer no, and fly to the next.", lambda dock: dock.reviewing.answer(False)),
        Action("Skip", "J", "Put this question last, and fly to the next.", lambda dock: dock.reviewing.skip()),
    ],
    "See": [
        Action(
            "Free slice",
            "F",
            "Show or hide the slice that turns freely. In 3D it stands in for the tomogram.",
            lambda dock: dock.free_slice.switch(not dock.free_slice.on),
        ),
        Action(
            "Along line", "Shift+F", "Lay the free slice along the line.", lambda dock: dock.free_slice.lay_along_line()
        ),
        Action("Slice on", "PgUp", "Move the free slice on by a voxel.", lambda dock: dock.free_slice.step(1)),
        Action("Slice back", "PgDown", "Move the free slice back by a voxel.", lambda dock: dock.free_slice.step(-1)),
        _turn("Turn", "Shift+Left", -5, 0),
        _turn("Turn back", "Shift+Right", 5, 0),
        _turn("Tilt", "Shift+PgUp", 0, 5),
        _turn("Tilt back", "Shift+PgDown", 0, -5),
        _walk("Previous line", "Shift+Q", -1),
        _walk("Next line", "Shift+W", 1),
        Action("Colour by", "H", "Colour by the next property.", lambda dock: dock.looks.next_colouring()),
        Action("Filter by", "Shift+H", "Filter by the next property.", lambda dock: dock.looks.next_filter()),
    ],
    "File": [
        Action("Save as", "Ctrl+Shift+A", "Save the lines under another name.", lambda dock: dock.save(ask=True)),
        _do("From Shapes", "Ctrl+I", "Make lines from the paths of a Shapes layer.", shapes.take_in),
        _do("To Shapes", "Ctrl+J", "Hand out the selected lines, or all shown, as Shapes.", shapes.hand_out),
    ],
}
