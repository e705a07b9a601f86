"""`:::{planner}` declares its own variables, and a page may restate them or take their names."""

import json
from pathlib import Path

import pytest

from shardwise import InputError
from shardwise.explorable.scope import MAIN
from shardwise.planner_page.controls import PlannerSession
from shardwise.planner_page.question import question_of
from shardwise.planner_page.subject import PLANNING
from shardwise_site.output.builder import read_pages
from shardwise_site.place import collected_warnings
from shardwise_site.training import training_site

STORED_COPY = Path(__file__).parents[1] / "released" / "samples" / "planner-copy"
PLANNER = ":::{planner} job\n:::\n"


@pytest.fixture
def page_with(notes):
    return lambda matter, text=PLANNER: read_pages(
        notes({"a.md": f"---\n{matter}\n---\n{text}"}), training_site
    )[0]


def asked(page, **link):
    scope = page.scope.fork()
    assert scope.change(link.items()) == []
    return question_of(scope.states[MAIN])


def test_the_block_brings_its_variables_to_the_whole_page(page_with):
    matter = "defaults: {chips: 64}\nformulas: {nodes: chips / 8}"
    page = page_with(matter, f"{{live}}`nodes`\n\n::::{{box}}\n{PLANNER}::::\n")
    assert ">8<" in page.sections[0]
    assert asked(page).job.chips == 64
    assert "chips" in page.source.own_names


@pytest.mark.parametrize("example", [f"```\n{PLANNER}```", f"<!--\n{PLANNER}-->"])
def test_an_example_of_the_block_brings_nothing(page_with, example):
    with pytest.raises(InputError, match="unknown name “chips”"):
        page_with("title: Notes", f"{example}\n\n{{live}}`chips`")


def test_a_stored_copy_drives_the_planner_by_the_variables_that_it_restates():
    with collected_warnings() as warnings:
        [page] = read_pages(STORED_COPY, training_site)
    assert (warnings, page.manifest()["renamed"]) == ([], {})
    question = asked(page, chips="64", days="5", precision="fp8", pin_tp="4", finetune="lora")
    assert (question.job.chips, question.days, question.job.finetune.method) == (64, 5, "lora")
    assert (question.yours.layout["precision"], question.yours.layout["tp"]) == ("fp8", 4)


def test_a_restated_variable_has_the_pages_own_range_and_default(page_with):
    page = page_with("variables: {days: {default: 14, min: 1, max: 20000, unit: days}}")
    assert (asked(page).days, asked(page, days="15000").days) == (14, 15_000)


@pytest.mark.parametrize(
    ("name", "declared"),
    [
        ("optimizer", "variables: {optimizer: {default: sgd, choices: {sgd: SGD, muon: Muon}}}"),
        ("mode", "variables: {mode: {default: cheap, choices: {cheap: Cheap, check: Checked}}}"),
        ("headroom", "variables: {headroom: {default: 0.3, min: 0, max: 1}}"),
        ("days", "formulas: {days: 3}"),
        ("B", "variables: {B: {default: 4096, min: 1, max: 9999}}"),
    ],
)
def test_something_else_of_the_same_name_leaves_the_plan_alone(page_with, name, declared):
    page = page_with(declared)
    assert page.manifest()["renamed"] == {name: f"builtin_{name}"}
    assert asked(page) == asked(page_with("title: Plain"))


def test_the_planners_own_rules_follow_a_hidden_variable(page_with):
    page = page_with("formulas: {pick: 7, mode: 8}")
    session = PlannerSession(PLANNING, json.loads(json.dumps(page.manifest()["engine"])))
    reply = session.update({"actions": [{"set": [["builtin_mode", "check"]]}]})
    assert reply["link"] == {"builtin_mode": "check", "builtin_pick": "yours"}
