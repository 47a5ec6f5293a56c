"""Take every picture in docs/images again, by following the tutorials: `python scripts/screenshots.py`.

It needs the `dev` extra. On Linux the window opens under Xvfb. Options go to pytest: `-k stitch` takes one tutorial's.
"""

import os
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent

if __name__ == "__main__":
    os.environ["MTCRYO_PICTURES"] = str(ROOT / "docs" / "images")
    sys.exit(pytest.main([str(ROOT / "tests" / "tutorials"), "-q", *sys.argv[1:]]))
