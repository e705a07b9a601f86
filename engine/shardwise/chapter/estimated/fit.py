"""Whether the simplest scheme fits: FSDP alone, on all N chips."""

from shardwise.chapter.estimated.jobs import LEANEST, memory_limit, mesh, peak
from shardwise.chapter.rooflines.setup import Setup
from shardwise.estimator.memory.peak import Memory
from shardwise.explorable.explaining.term import looked_up


def in_parts(s: Setup, held: Memory) -> float:
    """The peak as a sum, so that its tooltip shows what it is made of."""
    state = looked_up("state", held.weights + held.gradients + held.optimizer, like=s.B)
    kept = looked_up("activations", held.activations, like=s.B)
    return state + kept + looked_up("logits", held.logits, s.B) + looked_up("buffers", held.buffers, s.B)


def limit(s: Setup) -> float:
    return memory_limit(s)


def fsdp(s: Setup) -> float:
    return in_parts(s, peak(s, mesh(s, s.N), s.B / s.N))


def recomputed(s: Setup) -> float:
    return in_parts(s, peak(s, mesh(s, s.N).choosing(LEANEST), s.B / s.N))


def one_sequence(s: Setup) -> float:
    return in_parts(s, peak(s, mesh(s, s.N).choosing(LEANEST), min(s.T, s.B / s.N)))
