"""Damage every kind of file that mtcryo reads, and list what does not end in a result or a clear message.

    python scripts/fuzz.py [--cases 300] [--seed 0] [--keep FOLDER] [TARGET ...]

A finding is any exception but InputError and OSError, a warning from numpy, or a case that takes two seconds of CPU.
Memory is capped on Linux, and a case that hangs ends the run with a traceback. What was read is also used: lines are
written in every format, and voxels are loaded. The exit status is 1 if anything was found.
"""

import argparse
import faulthandler
import logging
import random
import shutil
import sys
import tempfile
import time
import traceback
import warnings
from pathlib import Path

from fuzzing.damage import damaged
from fuzzing.targets import Target, targets

from napari_mtcryo import InputError

MEMORY_BYTES, SLOW_S, HUNG_S = 2_000_000_000, 2, 20


def finding(target: Target) -> str | None:
    """Read the target as it is now, and return what went wrong and where."""
    start = time.process_time()
    faulthandler.dump_traceback_later(HUNG_S, exit=True)
    try:
        with warnings.catch_warnings(action="error", category=RuntimeWarning):
            target.use()
    except (InputError, OSError):
        pass
    except Exception as error:
        ours = [frame for frame in traceback.extract_tb(error.__traceback__) if "napari_mtcryo" in frame.filename]
        place = f"{Path(ours[-1].filename).name}:{ours[-1].lineno}" if ours else "reading the voxels"
        return f"{type(error).__name__} at {place}\n    {str(error)[:150]}"
    finally:
        faulthandler.cancel_dump_traceback_later()
    return "slow" if time.process_time() - start > SLOW_S else None


def fuzz(name: str, target: Target, folder: Path, arguments: argparse.Namespace) -> int:
    """Print each distinct finding, keep its file, and return how many there were."""
    whole, seen = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}, set()
    cases = max(1, round(arguments.cases * target.share))
    target.use()
    for case in range(cases):
        content = damaged(whole[target.file], target.file.name, random.Random(f"{arguments.seed} {name} {case}"))
        target.file.write_bytes(content)
        if (found := finding(target)) and found.splitlines()[0] not in seen:
            seen.add(found.splitlines()[0])
            print(f"{name}, case {case}: {found}", flush=True)
            if arguments.keep:
                arguments.keep.mkdir(parents=True, exist_ok=True)
                (arguments.keep / f"{name}_{case}{target.file.suffix}").write_bytes(content)
        if target.writes:
            for path, original in whole.items():
                path.write_bytes(original)
    target.file.write_bytes(whole[target.file])
    print(f"{name}: {cases} cases, {len(seen)} findings", flush=True)
    return len(seen)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="TARGET", help="only the targets whose names start so")
    parser.add_argument("--cases", type=int, default=300, help="for each target; slow ones get fewer")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a folder for the file of each finding")
    arguments = parser.parse_args()
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    logging.disable()
    warnings.simplefilter("ignore")
    folder, count = Path(tempfile.mkdtemp()), 0
    try:
        for name, target in targets(folder):
            if name.startswith(tuple(arguments.names) or ""):
                count += fuzz(name, target, folder, arguments)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    return int(count > 0)


if __name__ == "__main__":
    sys.exit(main())
