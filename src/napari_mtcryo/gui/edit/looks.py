"""The controls that colour and filter lines."""

import numpy as np
from numpy.typing import NDArray
from qtpy.QtWidgets import QComboBox, QDoubleSpinBox, QFormLayout, QHBoxLayout, QLabel, QLineEdit, QWidget

from napari_mtcryo.gui.edit.editor import Editor
from napari_mtcryo.gui.edit.properties import PROPERTIES, colour
from napari_mtcryo.gui.lines import Document

_LEGENDS = {
    "confidence": "Blue is 0 and red is 1.",
    "length": "Blue is short and red is long.",
    "direction": "Red is along x, green along y and blue along z.",
}


class Looks(QWidget):
    """The filter belongs to the dock: it is lifted from lines that the dock lets go of."""

    def __init__(self, editor: Editor) -> None:
        super().__init__()
        self._editor = editor
        self._filtered: Document | None = None
        self.colouring, self.filtering, self._legend = QComboBox(), QComboBox(), QLabel(wordWrap=True)
        self.colouring.addItems([each.name for each in PROPERTIES])
        self.filtering.addItems(["nothing", *(each.name for each in PROPERTIES)])
        self.low, self.high = (QDoubleSpinBox(minimum=-1, maximum=1e9, keyboardTracking=False) for _ in range(2))
        self.text = QLineEdit(placeholderText="The label, or nothing for lines without one")
        self.high.setToolTip("For directions, a range such as 170 to 10 goes through 0.")
        self._range = QWidget()
        row = QHBoxLayout(self._range)
        row.setContentsMargins(0, 0, 0, 0)
        for widget, stretch in ((self.low, 1), (QLabel("to"), 0), (self.high, 1)):
            widget.setMinimumWidth(10)
            row.addWidget(widget, stretch)
        form = QFormLayout(self)
        form.setContentsMargins(0, 0, 0, 0)
        form.addRow("Colour by", self.colouring)
        form.addRow(self._legend)
        form.addRow("Filter by", self.filtering)
        form.addRow(self._range)
        form.addRow(self.text)
        self.colouring.currentIndexChanged.connect(self._colour)
        self.filtering.currentIndexChanged.connect(self._choose_filter)
        for signal in (self.low.valueChanged, self.high.valueChanged, self.text.textChanged):
            signal.connect(self._filter)
        editor.document_chosen.connect(self._start_afresh)
        self._legend.hide()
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
        self._legend.setVisible(by.name in _LEGENDS)
        if self._editor.document:
            colour(self._editor.document, by)

    def _choose_filter(self) -> None:
        """Start with the range that lets every line through."""
        rank, document = self.filtering.currentIndex(), self._editor.document
        by = PROPERTIES[rank - 1]
        self.text.setVisible(bool(rank) and by.name == "label")
        self._range.setVisible(ranged := bool(rank) and by.name != "label")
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
