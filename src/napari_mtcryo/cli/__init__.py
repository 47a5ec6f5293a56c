"""The `mtcryo` command. Each subcommand's module is imported only when it is used."""

import atexit
import gc
import glob
import io
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.version import __version__

COMMANDS = {
    "trace": ("trace:trace", "Trace the microtubules in a tomogram."),
    "compare": ("compare:compare", "Say how far a tracing is from a reference."),
    "convert": ("convert:convert", "Write lines in another format."),
    "stitch": ("stitch:stitch", "Join the lines of serial sections into one network."),
    "measure": ("measure:measure", "Measure a network and write a report."),
    "initial-model": ("initial_model:initial_model", "Build a 3D map from class averages."),
    "align-maps": ("align_maps:align_maps", "Align two maps and say how well they agree."),
    "run": ("run:run", "Trace, stitch and measure a stack of tomograms."),
    "demo": ("demo:demo", "Try it on simulated data."),
}

app = App(
    name="mtcryo",
    help="Microtubules in electron tomograms, and initial models from class averages.",
    version=__version__,
    suppress_keyboard_interrupt=False,
    default_parameter=Parameter(negative_iterable=(), negative_none=()),
)
for order, (name, (target, summary)) in enumerate(COMMANDS.items()):
    app.command(f"{__name__}.{target}", name=name, help=summary, sort_key=order)


def _usage(error: CycloptsError) -> str:
    """Word a value that the parameters refuse by its flag."""
    if not (problems := getattr(error.__cause__, "errors", None)):
        return str(error)
    first = problems()[0]
    flags = [f"--{str(name).replace('_', '-')}: " for name in first["loc"][:1]]
    return "".join([*flags, first["msg"].removeprefix("Value error, "), "."])


def expand_wildcards(arguments: Sequence[str]) -> list[str]:
    """Do for `s*.mrc` what Windows' shells leave to programs. No name can hold * or ? there."""
    from napari_mtcryo.io.files import natural_key

    expanded = []
    for word in arguments:
        found = glob.glob(word.replace("[", "[[]")) if set(word) & set("*?") else []  # noqa: PTH207
        expanded += sorted(found, key=natural_key) or [word]
    return expanded


def main(arguments: Sequence[str] | None = None) -> int:
    """Return 0 when done, 2 for bad input, 3 when part of the result needs a person, and 130 when interrupted."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # Å, µ or a file's name may not be in its code page
        sys.stdout.reconfigure(errors="replace")
    if arguments is None:  # The process is ours. Searching the libraries' objects for cycles took a seventh of a run.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
        if sys.platform == "win32":
            arguments = expand_wildcards(sys.argv[1:])
    try:
        return app(arguments, exit_on_error=False, print_error=False, result_action="return_value") or 0
    except CycloptsError as error:
        message = _usage(error)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    except InputError as error:
        message = str(error)
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except MemoryError:
        message = "Memory ran out. Close other programs, or use a computer with more memory."
    print(f"Error: {message}", file=sys.stderr)
    return 2
