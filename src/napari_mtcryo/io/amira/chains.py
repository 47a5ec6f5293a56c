"""Join a graph's edges where exactly two meet: Amira often keeps one microtubule as several."""

import numpy as np
from numpy.typing import NDArray


def chain_edges(edges: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.bool_], NDArray[np.bool_]]:
    """Order (n, 2) edges along their chains.

    Returns the edges' numbers in that order, which of them are walked backwards, and which start a chain.
    """
    ends = edges.ravel()  # edge k has the ends 2k and 2k + 1
    joints = np.flatnonzero(np.bincount(ends)[ends] == 2)
    pairs = joints[np.argsort(ends[joints], kind="stable")].reshape(-1, 2)
    partners = np.full(len(ends), -1)
    partners[pairs] = pairs[:, ::-1]
    partner, seen = partners.tolist(), [False] * len(edges)

    entries: list[int] = []
    firsts = []
    for edge in range(len(edges)):
        if seen[edge]:
            continue
        entry = 2 * edge
        while partner[entry] >= 0 and partner[entry] >> 1 != edge:  # back to the chain's start, or once round a loop
            entry = partner[entry] ^ 1
        firsts.append(len(entries))
        while entry >= 0 and not seen[entry >> 1]:
            seen[entry >> 1] = True
            entries.append(entry)
            entry = partner[entry ^ 1]
    order, starts = np.array(entries, np.int64), np.zeros(len(edges), bool)
    starts[firsts] = True
    return order >> 1, order % 2 == 1, starts
