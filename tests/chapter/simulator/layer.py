"""The chapter's layer, Out = tanh(In[B,D] · W_in[D,F]) · W_out[F,D], on one chip.

The tanh costs no FLOPs. It is there so that a scheme cannot pass by summing before it, in place of after.
"""

from typing import NamedTuple

import numpy as np
from chapter.simulator.chips import Chip

B, D, F = 72, 24, 60


class Problem(NamedTuple):
    x: np.ndarray
    w_in: np.ndarray
    w_out: np.ndarray
    d_out: np.ndarray  # the loss's gradient at the output


class Answer(NamedTuple):
    out: np.ndarray
    d_x: np.ndarray
    d_w_in: np.ndarray
    d_w_out: np.ndarray


def problem(seed=0, tokens=B, width=D):
    rng = np.random.default_rng(seed)
    shapes = (tokens, width), (width, F), (F, width), (tokens, width)
    return Problem(*(rng.normal(scale=0.4, size=shape) for shape in shapes))


def forward(chip, x, w_in, w_out):
    """The output, and the hidden activations that the backward pass needs."""
    hidden = np.tanh(chip.matmul(x, w_in))
    return chip.matmul(hidden, w_out), hidden


def backward(chip, x, w_in, w_out, hidden, d_out):
    """The gradients of x, W_in and W_out."""
    d_w_out = chip.matmul(hidden.T, d_out)
    d_hidden = chip.matmul(d_out, w_out.T) * (1 - hidden**2)
    return chip.matmul(d_hidden, w_in.T), chip.matmul(x.T, d_hidden), d_w_out


def on_each(step, *per_chip):
    """Runs `forward` or `backward` on every chip, and returns each result as a list over the chips."""
    return zip(*(step(*arguments) for arguments in zip(*per_chip, strict=True)), strict=True)


def unsharded(x, w_in, w_out, d_out):
    out, hidden = forward(Chip(), x, w_in, w_out)
    return Answer(out, *backward(Chip(), x, w_in, w_out, hidden, d_out))


def assert_same(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-11, strict=True)
