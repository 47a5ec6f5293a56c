"""A form made from a `Parameters` model."""

import re
from collections.abc import Iterable
from typing import Any, Generic, Literal, TypeVar, get_args, get_origin

from pydantic import ValidationError
from pydantic.fields import FieldInfo
from qtpy.QtWidgets import QCheckBox, QComboBox, QLineEdit, QWidget

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.headings import heading
from napari_mtcryo.core.parameters import Parameters
from napari_mtcryo.gui.jobs import for_the_window
from napari_mtcryo.gui.widgets import Choice, Form, tip

P = TypeVar("P", bound=Parameters)
_DECIMAL_COMMA = re.compile(r"-?(0,\d+|\d+,(\d\d?|\d{4,}))")
"""Not "1,000", which is a thousand to some."""


def _editor(field: FieldInfo) -> QWidget:
    """Numbers are typed as text, so that the model alone decides on precision and bounds, and empty means None."""
    kinds = [field.annotation, *get_args(field.annotation)]
    choices = [choice for kind in kinds if get_origin(kind) is Literal for choice in get_args(kind)]
    if field.annotation is bool:
        return QCheckBox()
    if bool in kinds:
        choices = [True, False]
    if not choices:
        return QLineEdit(placeholderText="auto" if field.default is None else "")
    box = Choice("")
    for choice in [None] * (type(None) in kinds) + choices:
        box.addItem({None: "auto", True: "yes", False: "no"}.get(choice, str(choice)), choice)
    return box


def help_for(model: type[Parameters], name: str) -> str:
    """Return a field's tooltip: its description, and its unit unless that names it already."""
    text, unit = model.model_fields[name].description or "", re.search(r"\((.+)\)$", heading(name))
    unsaid = unit and not re.search(rf"(?<![a-zA-Z]){re.escape(unit[1])}(?![a-zA-Z])", text)
    return tip(for_the_window(f"{text} In {unit[1]}." if unit and unsaid else text))


class ParameterForm(Form, Generic[P]):
    """One row for each field of the model but those left out. `editors` holds the widgets by field name."""

    def __init__(self, model: type[P], leave_out: Iterable[str] = ()) -> None:
        super().__init__()
        self._model = model
        self.editors = {name: _editor(field) for name, field in model.model_fields.items() if name not in leave_out}
        for name, editor in self.editors.items():
            editor.setToolTip(help_for(model, name))
            self.add((heading(name), editor))
        self.set(model())

    def set(self, parameters: P) -> None:
        for name, editor in self.editors.items():
            value = getattr(parameters, name)
            if isinstance(editor, QCheckBox):
                editor.setChecked(value)
            elif isinstance(editor, QComboBox):
                editor.setCurrentIndex([editor.itemData(k) for k in range(editor.count())].index(value))
            else:
                editor.setText("" if value is None else str(value))

    def value(self, **others: Any) -> P:
        """Return the parameters as shown, with `others` for the fields left out. Raises `InputError`."""
        values = {}
        for name, editor in self.editors.items():
            if isinstance(editor, QCheckBox):
                values[name] = editor.isChecked()
            elif isinstance(editor, QComboBox):
                values[name] = editor.currentData()
            elif text := editor.text().strip():
                values[name] = text.replace(",", ".") if _DECIMAL_COMMA.fullmatch(text) else text
        try:
            return self._model(**values | others)
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(": ".join([*(heading(str(name)) for name in first["loc"][:1]), first["msg"]])) from None
