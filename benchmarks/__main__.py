"""Run the benchmarks, and put each one's tables on the page of figures as soon as it has finished."""

import os
import sys
import time
import traceback
from contextlib import AbstractContextManager, nullcontext
from typing import Literal

import cyclopts

from benchmarks import compare, convert, edit, initial_model, measure, page, run, start, stitch, trace
from benchmarks.inputs import CACHE
from benchmarks.studies import review, stitching, tracing

USUAL = {
    "start": start.report,
    "trace": trace.Trace().report,
    "edit": edit.Edit().report,
    "gestures": edit.gestures,
    "convert": convert.Convert().report,
    "formats": convert.formats,
    "compare": compare.Compare().report,
    "stitch": stitch.Stitch().report,
    "interface": stitch.one_interface,
    "measure": measure.Measure().report,
    "initial-model": initial_model.InitialModel().report,
    "align-maps": initial_model.AlignMaps().report,
    "run": run.Run().report,
}
EXTRAS = {
    "trace-15gb": trace.huge,
    "trace-gpu": trace.on_gpu,
    "stitch-30": stitch.tall,
    "initial-model-more": initial_model.more,
    "run-16gb": run.full_sized,
    "dask": run.on_dask,
    "tracing-accuracy": tracing.report,
    "review": review.report,
    "stitching-accuracy": stitching.report,
}
BENCHMARKS = USUAL | EXTRAS
FINISHED = CACHE / "finished.txt"
Name = Literal[*BENCHMARKS]


def display() -> AbstractContextManager:
    """Give the docks a virtual screen where there is no real one."""
    if sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
        return nullcontext()
    from pyvirtualdisplay import Display

    return Display(size=(1600, 1000))


def main(*names: Name, resume: bool = False, write: bool = True) -> int:
    """Measure, and rewrite the tables of docs/figures.md. Run it on a machine that has nothing else to do.

    Parameters
    ----------
    names
        By default, those from start to run. The others are slow, or need a GPU or 17 GB of disk.
    resume
        Skip those that the last run finished.
    write
        Rewrite the page, besides printing the tables.
    """
    CACHE.mkdir(exist_ok=True)
    os.environ["PYTHONWARNINGS"] = "ignore:resource_tracker"  # Each window's process is ended by force.
    finished = FINISHED.read_text().split() if resume and FINISHED.exists() else []
    failed = []
    with display():
        for name in (name for name in names or USUAL if name not in finished):
            FINISHED.write_text("\n".join(finished))
            machine, began = page.provenance(), time.perf_counter()
            try:
                tables = BENCHMARKS[name]()
            except Exception:  # An unattended run goes on, and the page keeps the earlier tables.
                traceback.print_exc()
                failed.append(name)
                continue
            print(f"{name} ({time.perf_counter() - began:.0f} s)\n\n{tables}\n", flush=True)
            if write:
                page.rewrite(name, tables, machine)
                finished.append(name)
    FINISHED.write_text("\n".join(finished))
    if failed:
        print(f"Failed: {', '.join(failed)}.", file=sys.stderr)
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(cyclopts.App(name="python -m benchmarks", default_command=main, result_action="return_value")())
