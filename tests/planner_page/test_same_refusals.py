"""The page and the command read a job by one way, so they refuse the same jobs for the same cause."""

from xml.etree import ElementTree

import pytest
from planner_page.page_states import state, words

from shardwise.planner_page.session import Planning
from shardwise_site.cli import main


@pytest.mark.parametrize("mode", ["plan", "check"])
@pytest.mark.parametrize(
    ("hardware", "precision", "cause"),
    [("a100", "fp8", "the A100 has no fp8"), ("h100", "fp4", "the H100 has no fp4")],
)
def test_a_precision_that_the_chip_lacks_is_refused_by_both(hardware, precision, cause, mode, capsys):
    flags = ["--model", "llama-3-8b", "--chips", "8", "--seq-len", "4k", "--global-batch", "64"]
    command = {"plan": "plan", "check": "review"}[mode]
    assert main([command, *flags, "--hardware", hardware, "--precision", precision]) == 2
    assert cause in capsys.readouterr().err

    asked = state(model="llama-3-8b", chips=8, hardware=hardware, precision=precision, mode=mode, pin_tp=2)
    planning, parts = Planning(None), {}
    while True:
        reply = planning.advance(asked)
        parts |= reply["parts"]
        if not reply["waiting"]:
            break
    for name in ("answer", "layouts", "export", "deadline"):
        assert words(ElementTree.fromstring(parts[name])) == f"There is no plan: {cause}."
