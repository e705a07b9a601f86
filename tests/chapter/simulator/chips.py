"""Simulated chips. An array reaches another chip only by `send`, and is multiplied only by `matmul`."""

from collections import Counter

import numpy as np

# Arrays are float64, so that results can be compared closely, and are charged as bf16.
BYTES_PER_ELEMENT = 2


class Chip:
    def __init__(self):
        self.flops = 0
        self.sent = Counter()  # bytes, by the chip that received them

    def matmul(self, left, right):
        product = left @ right
        self.flops += 2 * product.size * left.shape[-1]
        return product

    def send(self, array, receiver):
        if receiver is not self:
            self.sent[receiver] += BYTES_PER_ELEMENT * array.size
        return array.copy()

    def bytes_to(self, receivers):
        return sum(self.sent[receiver] for receiver in receivers)


def mesh(*shape):
    """An array of chips. A row or a column of it is a group."""
    return np.array([Chip() for _ in range(np.prod(shape))]).reshape(shape)


def clear_counts(chips):
    for chip in chips.flat:
        chip.flops = 0
        chip.sent.clear()


def each(counts):
    """The count that every chip has. The engine describes one chip, so they must all agree."""
    (count,) = set(counts)
    return count


def flops_each(chips):
    return each(chip.flops for chip in chips.flat)


def bytes_each(*groups):
    """What a chip sends to the others of its group."""
    return each(chip.bytes_to(group) for group in groups for chip in group)


def bytes_out_each(nodes):
    """What a chip sends to nodes other than its own. A node is a row."""
    return each(chip.sent.total() - chip.bytes_to(node) for node in nodes for chip in node)
