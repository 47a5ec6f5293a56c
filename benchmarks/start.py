"""What a user waits for before any work: imports, docks, and the compiling of a first run."""

from benchmarks.initial_model import InitialModel
from benchmarks.inputs import scratch
from benchmarks.page import duration, table, times
from benchmarks.timing import command, fresh_process
from benchmarks.trace import Trace
from benchmarks.window import show

DOCKS = "Trace", "Edit", "Stitch", "Measure", "Initial model"


def report() -> str:
    with scratch() as empty:
        libraries = min(command(code="import numba, pandas, scipy.spatial").seconds for _ in range(2))
        starts = {"`mtcryo --help`": command("--help").seconds}
        with fresh_process() as call:
            folder = empty()
            starts["napari's own window"] = call(show, folder).seconds
            starts |= {f"Then the {dock} dock": call(show, folder, dock).seconds for dock in DOCKS}
        firsts = []
        for words in (
            lambda: Trace().words(Trace().inputs(1), empty()),
            lambda: ["demo", "-o", empty(), "--no-viewer"],
            lambda: InitialModel().words(InitialModel().inputs(1), empty()),
        ):
            kernels = str(empty())
            first, later = (command(*words(), NUMBA_CACHE_DIR=kernels).seconds for _ in range(2))
            firsts.append([f"`mtcryo {words()[0]}`", *map(duration, (first, later, first - later))])
    rows = [(name, duration(taken), times(taken / libraries)) for name, taken in starts.items()]
    return "\n\n".join(
        [
            table(["start", "time", "as long as importing numba, pandas and scipy"], rows),
            table(["command", "first run", "later runs", "compiling"], firsts),
        ]
    )
