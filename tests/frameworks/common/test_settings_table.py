"""One table writes a framework's settings and reads them back."""

from types import SimpleNamespace

import pytest

from shardwise.frameworks.common.settings_table import (
    SettingsTable,
    choice,
    count,
    negated_switch,
    optional_count,
)
from shardwise.inputs.settings import Setting, Settings, Source, UnknownError

TABLE = SettingsTable(
    tp=count("tensor_parallel", "model_parallel", default=1),
    dtype=choice("reduce", {"float32": "fp32", "float": "fp32", "bfloat16": "bf16"}, default="float32"),
    tied=negated_switch("untie"),
    offloaded=optional_count("host_layers"),
)
OURS = {"tp": 4, "dtype": "fp32", "tied": False, "offloaded": 3}
THEIRS = {"tensor_parallel": 4, "reduce": "float32", "untie": True, "host_layers": 3}


def stated(**values):
    return Settings({name: Setting(value, Source("file", 1), name) for name, value in values.items()})


def test_both_directions():
    assert TABLE.written(SimpleNamespace(**OURS)) == THEIRS
    assert TABLE.read(stated(**THEIRS)) == OURS


def test_the_keys_that_are_named_are_written_in_their_order():
    assert list(TABLE.written(SimpleNamespace(**OURS), "tied", "tp")) == ["untie", "tensor_parallel"]


def test_older_names_and_other_words_are_read():
    assert TABLE.read(stated(model_parallel=2, reduce="float"), "tp", "dtype") == {"tp": 2, "dtype": "fp32"}


def test_an_optional_setting_is_left_out_at_its_default():
    assert TABLE.written(SimpleNamespace(tp=1, offloaded=0), "tp", "offloaded") == {"tensor_parallel": 1}
    read = {key: one() for key, one in TABLE.readers(stated(), prefix="layout.").items()}
    assert read == {"layout.tp": 1, "layout.dtype": "fp32", "layout.tied": True, "layout.offloaded": None}


def test_a_wrong_value_names_its_setting_and_leaves_the_others_standing():
    readers = TABLE.readers(stated(reduce="int3", tensor_parallel=2))
    with pytest.raises(UnknownError, match="“reduce” does not give"):
        readers["dtype"]()
    assert readers["tp"]() == 2
