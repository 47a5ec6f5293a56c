"""Pictures of class averages beside their reprojections."""

import textwrap
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

_TILE, _GAP, _LINE, _COLUMNS = 112, 10, 18, 5
_CHARACTERS = 150  # that fit on a line


def grey(image: NDArray) -> NDArray[np.uint8]:
    """Return bytes that span an image's range, but for its extremes."""
    image = np.nan_to_num(np.asarray(image, float), posinf=0, neginf=0)
    low, high = np.percentile(image, [0.2, 99.8])
    return (255 * np.clip((image - low) / (high - low or 1), 0, 1)).astype(np.uint8)


def side_by_side(pair: NDArray) -> NDArray[np.uint8]:
    return np.hstack([grey(image) for image in pair])


def write_pairs(path: Path, pairs: NDArray, captions: Sequence[str], heading: Sequence[str]) -> None:
    """Write (n, 2, s, s) pairs, each above its caption, below some lines of text."""
    heading = [line for text in heading for line in textwrap.wrap(text, _CHARACTERS)]
    width, height, top = 2 * _TILE + _GAP, _TILE + _LINE + _GAP, _GAP + _LINE * len(heading) + _GAP
    picture = Image.new("L", (_GAP + _COLUMNS * width, top + -(-len(pairs) // _COLUMNS) * height), 255)
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(13)
    for number, line in enumerate(heading):
        draw.text((_GAP, _GAP + number * _LINE), line, font=font, fill=0)
    for number, (pair, caption) in enumerate(zip(pairs, captions)):
        x, y = _GAP + number % _COLUMNS * width, top + number // _COLUMNS * height
        picture.paste(Image.fromarray(side_by_side(pair)).resize((2 * _TILE, _TILE)), (x, y))
        draw.text((x, y + _TILE + 2), caption, font=font, fill=0)
    picture.save(path)
