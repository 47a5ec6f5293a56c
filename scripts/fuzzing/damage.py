"""Ways to damage a file: its bytes, its words, or the structure of its JSON or its arrays."""

import gzip
import io
import json
import re
import struct
from random import Random
from typing import Any

import numpy as np

WORDS = [
    *b"0 -1 1 2 3 0.5 1e-320 1e9 1e30 1e308 -1e308 1e999 nan inf 2147483647 4294967296 9223372036854775807".split(),
    *b"99999999999999999999999 true NA x \" ' { } [ ] , ; # @ @1 _ data_ loop_ = \0 \xff \xc2\xb5".split(b" "),
    *(b"", b" ", b"\n", b"\r", b"a" * 5000, b"9" * 5000, b"[" * 5000),
]
FIELDS = [
    *(struct.pack(order + "i", n) for order in "<>" for n in (0, 1, -1, 2, 3, 255, 65535, 10**6, 2**31 - 1, -(2**31))),
    *(struct.pack(order + "f", x) for order in "<>" for x in (np.nan, np.inf, 3e38, 1e-40, -1, 1e9)),
]
VALUES: list[Any] = [
    None,
    True,
    0,
    -1,
    1,
    0.5,
    10**6,
    10**9,
    10**30,
    1e308,
    1e-320,
    np.nan,
    np.inf,
    "",
    "x",
    "..",
    "\0",
]
VALUES += [[], {}, [[]], [0], [1, 2], [0, 0, 0], [10**5] * 3, ["x"] * 3, {"x": 1}, "x" * 5000]


def damaged(content: bytes, name: str, rng: Random) -> bytes:
    if name.endswith(".gz") and rng.random() < 0.7:
        return gzip.compress(damaged(gzip.decompress(content), name.removesuffix(".gz"), rng))
    if name.endswith((".json", ".zattrs", ".zarray")) and rng.random() < 0.85:
        return _json(content.decode(), rng).encode()
    if name.endswith(".npz") and rng.random() < 0.7:
        return _arrays(content, rng)
    ways = (
        [_bytes, _field, _field] if name.endswith((".mrc", ".mrcs", ".tif", ".mod")) else [_bytes, _word, _word, _row]
    )
    for _ in range(rng.choice([1, 1, 2, 4])):
        content = rng.choice(ways)(content, rng) if content else content
    return content


def _bytes(content: bytes, rng: Random) -> bytes:
    at, size = rng.randrange(len(content)), rng.choice([1, 1, 4, 40])
    head, piece, tail = content[:at], content[at : at + size], content[at + size :]
    return rng.choice([head, head + tail, head + rng.randbytes(size) + tail, head + 2 * piece + tail])


def _field(content: bytes, rng: Random) -> bytes:
    """Overwrite four bytes, most often in the header."""
    at = rng.randrange(min(len(content), rng.choice([100, 256, 1024, 10**9]))) // 2 * 2
    at -= at % 4 * (rng.random() < 0.7)
    return content[:at] + rng.choice(FIELDS) + content[at + 4 :]


def _word(content: bytes, rng: Random) -> bytes:
    words = list(re.finditer(rng.choice([rb"-?[\d.]+", rb"\w+|\S"]), content))
    if not words:
        return content
    word = rng.choice(words)
    return content[: word.start()] + rng.choice([*WORDS, *[rng.choice(words)[0]] * 8]) + content[word.end() :]


def _row(content: bytes, rng: Random) -> bytes:
    rows = content.split(b"\n")
    at = rng.randrange(len(rows))
    rows[at : at + 1] = rng.choice([[], [rows[at]] * 2, [rng.choice(rows)]])
    return b"\n".join(rows)


def _json(text: str, rng: Random) -> str:
    """Replace or remove one value, at any depth."""
    root = node = json.loads(text)
    while node:
        key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
        key = "lines" if "lines" in node and node is root and rng.random() < 0.7 else key
        if isinstance(node[key], dict | list) and node[key] and rng.random() < 0.8:
            node = node[key]
            continue
        if rng.random() < 0.15:
            del node[key]
        else:
            node[key] = rng.choice(VALUES)
        break
    return json.dumps(root)


def _arrays(content: bytes, rng: Random) -> bytes:
    arrays, packed = dict(np.load(io.BytesIO(content))), io.BytesIO()
    name = "header" if "header" in arrays and rng.random() < 0.5 else rng.choice(list(arrays))
    old = arrays.pop(name)
    if name == "header":
        arrays[name] = _json(str(old), rng)
    elif rng.random() < 0.9:
        odd = np.full(old.shape, rng.choice([0, -1, np.nan, np.inf, 1e30, "x"]))
        arrays[name] = rng.choice([odd, odd, old.ravel(), old.ravel()[:0], old[None], np.zeros(())])
    np.savez(packed, **arrays)
    return packed.getvalue()
