"""The layers that show the whole stack."""

from typing import Any

from napari.utils.notifications import show_warning

from napari_mtcryo.core.lines import Lines
from napari_mtcryo.gui.jobs import for_the_window
from napari_mtcryo.gui.lines import Document, document_of, show_lines
from napari_mtcryo.gui.lines.scene import nm_per_unit
from napari_mtcryo.gui.stitch.session import Session
from napari_mtcryo.stitching import Stitching


class Network:
    def __init__(self, viewer: Any, session: Session) -> None:
        self._viewer, self._session = viewer, session
        self._document: Document | None = None
        self._given: Lines | None = None
        self._adopted: Stitching | None = None
        self.layers: list[Any] = []
        """The stitched lines, earlier ones, and any registered tomograms."""

    @property
    def layer(self) -> Any:
        """The layer of the stitched lines, if it is in the viewer."""
        return self._document.layer if self._document and self._document.layer in self._viewer.layers else None

    def adopt(self, layers: list[Any], result: Stitching) -> None:
        """Take over the layers that show a stored result."""
        self._adopted = result
        self.layers, self._document = layers, next(filter(None, map(document_of, layers)), None)

    def update(self, lines: Lines) -> None:
        """Put these lines in the layer. One that a person has edited, or that stands for another file, is kept."""
        document = self._document if self.layer is not None else None
        if document and (lines is self._given or (document.edited and self._session.result is self._adopted)):
            return
        if document and not document.edited and self._is_of_this_file(document):
            document.replace(lines)
        else:
            self._document = show_lines(self._viewer, lines, "stitched")
            self.layers.append(self._document.layer)
            if document and document.edited:
                said = (
                    f"The new network, {self.layer.name}, lacks the corrections made by hand to {document.layer.name}, "
                    "which is kept. Corrections to the sections outlast stitching."
                )
                self._session.jobs.warn(said)
                show_warning(for_the_window(said))  # another dock may have covered this one
        self._given = lines

    def show(self, lines: Lines) -> None:
        """Show these lines in place of the sections."""
        self.update(lines)
        for layer in self._session.layers:
            layer.visible = False
        for layer in self.layers:
            layer.visible = layer is self.layer or not document_of(layer)
        if all(map(document_of, self.layers)):
            self._viewer.dims.ndisplay = 3
        elif lines.outlines:  # the review leaves the slice in a gap, where the registered tomograms are blank
            middle_nm = (lines.outlines[0].bottom_nm + lines.outlines[0].top_nm) / 2
            self._viewer.dims.set_point(-3, middle_nm / nm_per_unit(self._viewer))
        self._viewer.reset_view()

    def _is_of_this_file(self, document: Document) -> bool:
        return len({path.resolve() for path in (document.path, self._session.output) if path}) == 1
