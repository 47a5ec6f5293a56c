"""The controls that colour and filter lines."""

import numpy as np
from numpy.typing import NDArray
from qtpy.QtWidgets import QDoubleSpinBox, QLabel, QLineEdit, QSizePolicy

from napari_mtcryo.gui.edit.editor import Editor
from napari_mtcryo.gui.edit.properties import PROPERTIES, colour
from napari_mtcryo.gui.lines import Document
from napari_mtcryo.gui.widgets import Choice, Form, plain_label, row

_LEGENDS = {
    "confidence": "Blue is 0 and red is 1.",
    "length": "Blue is short and red is long.",
    "direction": "Red is along x, green along y and blue along z.",
}


class Looks(Form):
    """The filter belongs to the dock: it is lifted from lines that the dock lets go of."""

    def __init__(self, editor: Editor) -> None:
        super().__init__()
        self._editor = editor
        self._filtered: Document | None = None
        self.colouring = Choice("What the lines' colours stand for.")
        self.filtering = Choice("Show only some of the lines. Hidden ones are still saved.")
        self._legend = plain_label()
        self.colouring.addItems([each.name for each in PROPERTIES])
        self.filtering.addItems(["nothing", *(each.name for each in PROPERTIES)])
        self.low, self.high = (QDoubleSpinBox(minimum=-1, maximum=1e9, keyboardTracking=False) for _ in range(2))
        self.text = QLineEdit(placeholderText="The label, or nothing for lines without one")
        self.text.setToolTip("Show the lines that have this label.")
        for box, end in ((self.low, "lowest"), (self.high, "highest")):
            box.setToolTip(f"The {end} value shown: a length in nm, or a direction in °.\n170° to 10° goes through 0°.")
            box.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._range = row(self.low, QLabel("to"), self.high)
        for place in (0, 2):
            self._range.layout().setStretch(place, 1)
        self.add(("Colour by", self.colouring), self._legend, ("Filter by", self.filtering), self._range, self.text)
        self.colouring.currentIndexChanged.connect(self._colour)
        self.filtering.currentIndexChanged.connect(self._choose_filter)
        for signal in (self.low.valueChanged, self.high.valueChanged, self.text.textChanged):
            signal.connect(self._filter)
        editor.document_chosen.connect(self._start_afresh)
        self.show_rows(False, self._legend)
        self._choose_filter()

    def next_colouring(self) -> None:
        self.colouring.setCurrentIndex((self.colouring.currentIndex() + 1) % self.colouring.count())
        self._editor.jobs.say(f"Coloured by {self.colouring.currentText()}. {self._legend.text()}")

    def next_filter(self) -> None:
        self.filtering.setCurrentIndex((self.filtering.currentIndex() + 1) % self.filtering.count())
        self._editor.jobs.say(f"Filtered by {self.filtering.currentText()}.")

    def _start_afresh(self) -> None:
        self.filtering.setCurrentIndex(0)
        if self.colouring.currentIndex():
            self._colour()

    def _colour(self) -> None:
        by = PROPERTIES[self.colouring.currentIndex()]
        self._legend.setText(_LEGENDS.get(by.name, ""))
        self.show_rows(by.name in _LEGENDS, self._legend)
        if self._editor.document:
            colour(self._editor.document, by)

    def _choose_filter(self) -> None:
        """Start with the range that lets every line through."""
        rank, document = self.filtering.currentIndex(), self._editor.document
        by = PROPERTIES[rank - 1]
        self.show_rows(bool(rank) and by.name == "label", self.text)
        self.show_rows(ranged := bool(rank) and by.name != "label", self._range)
        if ranged:
            values = by.of(document) if document else np.zeros(0)
            known, scale = values[np.isfinite(values)], 10**by.digits
            ends = (np.floor(known.min() * scale), np.ceil(known.max() * scale)) if len(known) else (0, scale)
            for box, value in zip((self.low, self.high), ends):
                box.blockSignals(True)
                box.setDecimals(by.digits)
                box.setSingleStep(0.05 if by.digits else 10 if by.unit else 1)
                box.setSuffix(f" {by.unit}".rstrip())
                box.setValue(value / scale)
                box.blockSignals(False)
        self._filter()

    def _filter(self) -> None:
        rank, document = self.filtering.currentIndex(), self._editor.document
        by, low, high, text = PROPERTIES[rank - 1], self.low.value(), self.high.value(), self.text.text().strip()

        def passing(document: Document) -> NDArray[np.bool_]:
            values = by.of(document)
            if by.name == "label":
                return values == text
            below, above = values < low, values > high
            return ~(below & above) if by.name == "direction" and low > high else ~(below | above)

        if self._filtered:
            self._filtered.show_only(None)
        self._filtered = document if rank else None
        if self._filtered:
            self._filtered.show_only(passing)
        self._editor.filter_changed.emit()
