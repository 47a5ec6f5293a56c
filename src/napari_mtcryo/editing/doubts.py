"""Find the places in a set of lines that a person should look at."""



from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.progress import Progress, silent
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.editing.review import Doubt


def find_doubts(
    lines: Lines, volume: Volume | None = None, near_misses: Lines | None = None, progress: Progress = silent
) -> list[Doubt]:
    return []
