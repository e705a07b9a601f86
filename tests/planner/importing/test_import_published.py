"""Launch files as their authors published them. They are other people's, so they are not in the project."""

from pathlib import Path

import pytest
from planner.importing.run_files import chosen

from shardwise import InputError, import_files

FOLDER = Path(__file__).resolve().parents[4] / "shared" / "data" / "launch"
pytestmark = pytest.mark.skipif(not FOLDER.is_dir(), reason="the published launch files are not here")


def read(path):
    return import_files([(path.name, path.read_bytes())])


@pytest.mark.parametrize(("pattern", "said"), [("trl/*grpo*", "GRPO"), ("*/*Primus*", "Primus")])
def test_other_software_is_named(pattern, said):
    paths = list(FOLDER.glob(pattern))
    assert paths
    for path in paths:
        with pytest.raises(InputError, match=f"” is .*({said})"):
            read(path)


def test_deepspeed_configs_raise_no_doubt():
    results = [read(path) for path in sorted(FOLDER.glob("deepspeed/*"))]
    assert [chosen(result, "zero") for result in results] == [(1,), (3,), (2,), (3,), (3,)]
    assert not any(result.not_understood for result in results)


def test_a_megatron_log_of_2021_is_whole():
    result = read(next(FOLDER.glob("megatron/*")))
    assert (result.missing, result.not_understood) == (["hardware"], [])
    assert chosen(result, "tp", "pp", "recompute", "precision") == (4, 4, "full", "fp16")
