"""The tab that judges a tracing by others, or merges them all."""

from pathlib import Path
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QListWidget, QListWidgetItem

from napari_mtcryo.analysis import CompareParameters
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.progress import Progress
from napari_mtcryo.gui.dock import Dock
from napari_mtcryo.gui.form import ParameterForm
from napari_mtcryo.gui.layers import LayerChoice, is_lines, on_layers_changed
from napari_mtcryo.gui.lines import show_lines
from napari_mtcryo.gui.measure.overlays import paint
from napari_mtcryo.gui.measure.results import Results
from napari_mtcryo.gui.measure.tab import Tab, files_of, source_of
from napari_mtcryo.gui.widgets import options_fold, row

MATCHED, MISSED, FALSE = (0.55, 0.62, 0.55), (0.2, 0.7, 1.0), (1.0, 0.35, 0.1)
_TICKED, _UNTICKED = Qt.CheckState.Checked, Qt.CheckState.Unchecked


class References(QListWidget):
    """The layers of lines other than the chosen one, each with a box to tick. A lone one starts ticked."""

    def __init__(self, viewer: Any, lines: LayerChoice) -> None:
        super().__init__(maximumHeight=80, toolTip="Tick the references. Several are merged into their consensus.")
        self._all, self._lines = viewer.layers, lines
        self._layers: list[Any] = []
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        on_layers_changed(self._all, self._refresh)
        lines.changed.connect(self._refresh)
        self._refresh()

    @property
    def ticked(self) -> list[Any]:
        return [layer for k, layer in enumerate(self._layers) if self.item(k).checkState() == _TICKED]

    def _refresh(self, event: Any = None) -> None:
        layers = [layer for layer in self._all if is_lines(layer) and layer is not self._lines.layer]
        ticked, self._layers = layers if len(layers) == 1 else self.ticked, layers
        self.clear()
        for layer in layers:
            QListWidgetItem(layer.name, self).setCheckState(_TICKED if layer in ticked else _UNTICKED)


def evaluation_saver(chapters: Any, title: str, inputs: list[Path], parameters: CompareParameters) -> Any:
    def save(folder: Path, progress: Progress) -> Path:
        from napari_mtcryo.workflows.compare import save_evaluation

        return save_evaluation(chapters, folder, title, inputs, parameters, progress)

    return save


class ComparingTab(Tab):
    def __init__(self, dock: Dock, lines: LayerChoice, results: Results) -> None:
        super().__init__(dock, lines, results)
        self.references = References(self.viewer, lines)
        self.options = ParameterForm(CompareParameters)
        self.main_button = dock.make_main_button("Compare", "Judge the lines by the ticked references.", self._compare)
        self.consensus_button = dock.button("Consensus", "Merge the lines and the ticked layers.", self._merge)
        self.add(
            ("References", self.references), row(self.main_button, self.consensus_button), options_fold(self.options)
        )

    def _chosen(self) -> tuple[list[Any], list[Any], list[str]]:
        """Return the chosen layer and then the ticked ones, their sources and their names."""
        layers = [self.lines.layer, *self.references.ticked]
        sources = [source_of(layer) for layer in layers]
        if len(layers) < 2:
            raise InputError("Open another tracing of the same data, and tick it under References.")
        return layers, sources, [layer.name for layer in layers]

    def _compare(self) -> None:
        (layers, sources, names), parameters = self._chosen(), self.options.value()

        def work(progress: Progress) -> Any:
            from napari_mtcryo.workflows.compare import judge

            references = [source.lines for source in sources[1:]]
            comparison, chapters = judge(sources[0].lines, references, names[1:], parameters, True, progress)
            return comparison.missed_stretches, comparison.false_stretches, chapters

        def done(result: Any) -> None:
            missed, false, chapters = result
            for layer in layers:
                paint(layer, MATCHED)
            self.overlays.stretches(layers[0], "missed", missed, MISSED)
            self.overlays.stretches(layers[0], "false", false, FALSE)
            title = f"{names[0]} compared with {', '.join(names[1:])}"
            save = evaluation_saver(chapters, title, files_of(*sources), parameters)
            self.results.show_chapters(chapters, save, sources[0])
            self.show_whole()
            self.jobs.say("Missed stretches are blue, and false ones orange.")

        self.jobs.start(work, done, needs=layers)

    def _merge(self) -> None:
        (layers, sources, names), parameters = self._chosen(), self.options.value()

        def work(progress: Progress) -> Any:
            from napari_mtcryo.workflows.compare import agree

            return agree([source.lines for source in sources], names, parameters, progress)

        def done(agreed: Any) -> None:
            show_lines(self.viewer, agreed.lines, "consensus").colour_by(
                agreed.lines.attributes["tracers"].astype(float), (1, len(names))
            )
            save = evaluation_saver(
                [agreed.chapter], f"Consensus of {', '.join(names)}", files_of(*sources), parameters
            )
            self.results.show_chapters([agreed.chapter], save)
            self.jobs.say("Lines that one person traced are blue, and those that all traced are red.")

        self.jobs.start(work, done, needs=layers)
