"""Ring collectives: n − 1 steps, in each of which every chip passes one piece to the next.

Each takes a group of chips and their arrays, in the same order, and returns their new arrays.
"""

import numpy as np


def ring_share(chips):
    """The share of an array that a ring moves. The engine takes rings as large, and this as 1."""
    return (chips - 1) / chips


def all_gather(group, shards, axis):
    n = len(group)
    held = [{rank: shard} for rank, shard in enumerate(shards)]
    for step in range(n - 1):
        for rank, chip in enumerate(group):
            piece, following = (rank - step) % n, (rank + 1) % n
            held[following][piece] = chip.send(held[rank][piece], group[following])
    return [np.concatenate([pieces[piece] for piece in range(n)], axis) for pieces in held]


def reduce_scatter(group, arrays, axis):
    n = len(group)
    sums = [np.split(array.copy(), n, axis) for array in arrays]
    for step in range(n - 1):
        for rank, chip in enumerate(group):
            piece, following = (rank - step - 1) % n, (rank + 1) % n
            sums[following][piece] += chip.send(sums[rank][piece], group[following])
    return [pieces[rank] for rank, pieces in enumerate(sums)]


def all_reduce(group, arrays):
    return all_gather(group, reduce_scatter(group, arrays, axis=0), axis=0)
