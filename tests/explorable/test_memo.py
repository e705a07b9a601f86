"""A search that several quantities share runs once, and again when something that it read changes."""

from shardwise.chapter.resolve import setup_of
from shardwise.chapter.subject import TRAINING
from shardwise.explorable.memo import Memo
from shardwise.explorable.quantity import NotApplicable
from shardwise.explorable.scope import value_or_reason
from shardwise.explorable.state import State


def setup(**values):
    return setup_of(State.of(TRAINING).with_all(values.items()))


def test_a_shared_search_runs_once_and_follows_what_it_read():
    searched = []

    def doubled(s):
        searched.append(s.B)
        return 2 * s.B

    memo = Memo(setup(B="100"))
    assert [memo.get(name, lambda s: s.once(doubled)) for name in "ab"] == [200, 200]
    assert memo.get("copy", lambda s: s.but(B=7).once(doubled)) == 14
    memo.advance(setup(B="100", DP="2"))
    assert "b" in memo
    memo.advance(setup(B="300", DP="2"))
    assert memo.get("b", lambda s: s.once(doubled)) == 600
    assert searched == [100, 7, 300]


def test_a_search_that_finds_nothing_is_tried_again_in_another_state():
    def large(s):
        if s.B < 200:
            raise NotApplicable("Too small.")
        return s.B

    def quantity(s):
        return value_or_reason(s.once, large)

    memo = Memo(setup(B="100"))
    assert isinstance(memo.get("a", quantity), NotApplicable)
    memo.advance(setup(B="300"))
    assert memo.get("a", quantity) == 300
