import json
import random

from explorable.random_links import random_entry, random_links

from shardwise.chapter.figures.registry import FIGURES
from shardwise.chapter.rooflines.schemes import QUANTITIES
from shardwise.chapter.subject import TRAINING
from shardwise.chapter.variables import VARIABLES
from shardwise.explorable import worker
from shardwise.explorable.session import Session

PAGE = {
    "subject": TRAINING.name,
    "declared": {"cases": {"gpu": {"hardware": "h100"}}},
    "values": [["fsdp.floor", "tokens"], ["B / DP", "tokens"], ["gpu.fsdp.floor", "tokens"]],
    "figures": [["meter-fsdp", ""], ["meter-cp", ""]],
    "controls": ["B", "D", "model", "gpu.DP"],
}


def opened(page=PAGE):
    session = Session(TRAINING, page)
    session.update({"figures": list(range(len(page["figures"])))})
    return session


def setting(**values):
    return {"actions": [{"set": [(name.replace("__", "."), text) for name, text in values.items()]}]}


def test_a_reply_holds_only_what_changed():
    reply = opened().update(setting(B="4M") | {"figures": [0, 1]})
    assert reply["values"] == {1: ("7,812", "7812.5")}
    assert list(reply["controls"]) == ["B"]
    assert list(reply["figures"]) == [0]
    assert (reply["link"], reply["canReset"]) == ({"B": "4000000"}, True)


def test_a_distant_figure_is_stale_until_it_is_asked_for():
    session = opened()
    assert session.update(setting(B="4M"))["staleFigures"] == [0]
    assert session.update({"figures": [0]})["staleFigures"] == []


def test_mid_gesture_only_the_values_asked_for_are_sent_and_the_rest_follow():
    session = opened()
    reply = session.update(setting(B="4M", axes="3") | {"values": [0]})
    assert (reply["values"], reply["valuesWait"]) == ({0: ("850", "850")}, True)
    reply = session.update({})
    assert (reply["values"], reply["valuesWait"]) == ({1: ("7,812", "7812.5")}, False)


def test_a_changed_size_shows_the_preset_as_custom():
    reply = opened().update(setting(D="4096"))
    assert reply["controls"]["model"] == {"value": "custom", "text": "LLaMA-3 70B (custom)"}


def test_a_cases_values_stay_on_their_page():
    reply = opened().update(setting(gpu__DP="8", B="1M"))
    assert reply["values"][2] == ("2,200", "2200")
    assert reply["link"] == {"B": "1000000", "gpu.DP": "8"}


def test_loading_a_link_starts_from_the_defaults():
    session = opened()
    session.update(setting(B="4M"))
    reply = session.update({"actions": [{"load": [("axes", "3"), ("DP", "many")]}]})
    assert reply["link"] == {"axes": "3"}
    assert [(remark["name"], remark["fromLink"]) for remark in reply["remarks"]] == [("DP", True)]


def test_too_many_chips_for_the_experts_is_accepted_and_explained():
    reply = opened().update(setting(model="mixtral-8x7b", EP="16"))
    assert reply["link"]["EP"] == "16"
    assert "only 8 routed experts" in reply["remarks"][0]["text"]


EVERYTHING = {
    "subject": TRAINING.name,
    "declared": {},
    "values": [[name, "number"] for name in QUANTITIES],
    "figures": [[name, ""] for name in FIGURES],
    "controls": list(VARIABLES),
}


def test_remembered_results_equal_fresh_ones_after_any_run_of_changes():
    rng, figures = random.Random(1), {"figures": list(range(len(FIGURES)))}
    session, shown = Session(TRAINING, EVERYTHING), {"values": {}, "figures": {}, "controls": {}}
    for _ in range(40):
        reply = session.update({"actions": [{"set": [random_entry(rng)]}], **figures})
        fresh = Session(TRAINING, EVERYTHING).update(
            {"actions": [{"load": reply["link"].items()}], **figures}
        )
        for kind, known in shown.items():
            known.update(reply[kind])
            assert known == fresh[kind], reply["link"]


def test_every_value_explains_itself_in_any_state_as_plain_json():
    worker.handle(json.dumps({"op": "open", "page": EVERYTHING}))
    rng = random.Random(2)
    for link in random_links(150, seed=3):
        slot = rng.randrange(len(QUANTITIES))
        request = {"op": "update", "actions": [{"load": link}], "explain": slot}
        explanation = json.loads(worker.handle(json.dumps(request)))["explanation"]
        assert explanation["meaning"] == list(QUANTITIES.values())[slot].meaning


def test_a_page_that_is_opened_again_starts_at_its_defaults_and_is_sent_everything():
    def ask(**request):
        return json.loads(worker.handle(json.dumps(request)))

    other = PAGE | {"declared": {"cases": {"gpu": {"hardware": "h100"}}, "defaults": {"DP": "64"}}}
    for page in (PAGE, PAGE, other):
        ask(op="open", page=page)
        fresh = json.loads(json.dumps(Session(TRAINING, page).update({"figures": [0, 1]})))
        assert ask(op="update", figures=[0, 1]) == fresh
        ask(op="update", figures=[0, 1], **setting(B="4M", model="deepseek-v3", gpu__DP="8"))
