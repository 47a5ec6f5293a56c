"""Undo and redo, as a stack of immutable values."""

from typing import Generic, TypeVar

T = TypeVar("T")


class History(Generic[T]):
    """The values that something has had, of which one is current. Each step has a name, such as "Split"."""

    def __init__(self, first: T, limit: int = 1000) -> None:
        self.limit = limit
        """How many steps can be undone. Older ones are forgotten."""
        self._steps = [("", first)]
        self._at = 0

    @property
    def current(self) -> T:
        return self._steps[self._at][1]

    @property
    def can_undo(self) -> bool:
        return self._at > 0

    @property
    def can_redo(self) -> bool:
        return self._at < len(self._steps) - 1

    @property
    def undo_name(self) -> str:
        """The name of the step that `undo` would take back, or nothing."""
        return self._steps[self._at][0] if self.can_undo else ""

    @property
    def redo_name(self) -> str:
        """The name of the step that `redo` would repeat, or nothing."""
        return self._steps[self._at + 1][0] if self.can_redo else ""

    def push(self, value: T, name: str = "") -> None:
        """Take a step. What had been undone can no longer be redone."""
        self._steps[self._at + 1 :] = [(name, value)]
        del self._steps[: -self.limit - 1]
        self._at = len(self._steps) - 1

    def amend(self, value: T) -> None:
        """Replace the current value without taking a step."""
        self._steps[self._at] = (self._steps[self._at][0], value)

    def undo(self) -> T:
        """Go back one step if there is one, and return the current value."""
        self._at -= self.can_undo
        return self.current

    def redo(self) -> T:
        """Go forward one step if there is one, and return the current value."""
        self._at += self.can_redo
        return self.current
