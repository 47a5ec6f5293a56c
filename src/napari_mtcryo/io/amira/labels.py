"""Attributes in Amira's terms. Text is a label group: integers, with their names and colours among the parameters.

Amira's names are single words. Where a name had to be changed, the original goes with it, percent-encoded.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote, unquote

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.io.amira.header import Bundle, floats, words
from napari_mtcryo.io.labels import Colour, colour_of, texts


def word_for(text: str, taken: set[str]) -> str:
    """Return a name that Amira can read and that is not taken, and take it."""
    stem = re.sub(r"[^A-Za-z0-9_]", "_", text)[:60]
    word = stem = stem if stem[:1].isalpha() else "x" + stem
    number = len(taken)
    while word in taken:
        word, number = f"{stem}_{number}", number + 1
    taken.add(word)
    return word


def original_entry(text: str) -> str:
    return f'Original "{quote(text, safe="")}"'


def original(name: str, entry: Bundle) -> str:
    return unquote(found[0]) if (found := words(entry, "Original")) else name


def group_text(word: str, labels: list[str], colours: Mapping[str, Colour]) -> str:
    """Return the parameters of a group whose labels are numbered from 1."""
    taken = {"Id", "Color", "Original"}
    rows = [f"    {word} {{"]
    for number, label in enumerate(labels, 1):
        name = word_for(label, taken)
        entries = ["Color {:.6g} {:.6g} {:.6g}".format(*colour_of(label, number, colours)), f"Id {number}"]
        entries += [original_entry(label)] * (name != label)
        rows += [f"        {name} {{", ",\n".join(" " * 12 + entry for entry in entries), "        }"]
    return "\n".join([*rows, "        Id 0,", "        Color 0.8 0.8 0.8", "    }"])


def read_group(values: NDArray[Any], group: Bundle) -> tuple[NDArray[np.str_], dict[str, Colour]]:
    """Return each value's label, "" for none, and the labels' colours. A number without a label becomes its digits."""
    names: dict[float, str] = {}
    colours: dict[str, Colour] = {}
    for place, (name, entry) in enumerate(_nested(group), 1):
        label = original(name, entry)
        names[(floats(entry, "Id") or [place])[0]] = label
        if len(colour := floats(entry, "Color")) >= 3:
            colours[label] = np.clip(colour[:3], 0, 1).tolist()
    numbers, which = np.unique(values, return_inverse=True)
    return texts([names.get(number, str(number or "")) for number in numbers.tolist()], which), colours


def _nested(group: Bundle) -> Iterator[tuple[str, Bundle]]:
    """Yield the labels depth first, as Amira numbers them."""
    stack = list(reversed(group.items()))
    while stack:
        name, entry = stack.pop()
        if isinstance(entry, dict):
            yield name, entry
            stack += reversed(entry.items())
