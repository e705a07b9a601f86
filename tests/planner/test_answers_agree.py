"""Each answer uses all that it accepts, and the answers to one job agree with each other."""

import json

import pytest
from planner_page.page_states import Visit
from pytest import approx

from shardwise import InputError, compare, estimate, fit, plan, review
from shardwise.job.load import load_job
from shardwise.planner_page.calibration import calibration_setting
from shardwise_site.cli import main

RUN = {"model": "llama-3-8b", "finetune": "lora", "seq_len": 2048, "global_batch": 8}
ON_A_4090 = RUN | {"hardware": "rtx-4090", "chips": 1}
LEANEST = ON_A_4090 | {"layout": {"microbatch": 1, "recompute": "full"}}
# The leanest layout overflowed, though its frozen weights take only 16 of the card's 25 GB.
OVERFLOWED = {"calibration": [{"job": LEANEST, "measured": {"out_of_memory": True}}]}
LINK_TEST = {"collective": "all_gather", "chips": 8, "message_bytes": 2**33, "bus_bytes_per_s": 4e10}


def cards(result):
    return [row.plan.job.chips for row in result.cards]


def test_what_fits_follows_a_calibration_of_its_own_kind_of_card():
    plain, taught = (fit(ON_A_4090 | more, on=["rtx-4090", "l4"]) for more in ({}, OVERFLOWED))
    assert plain.limits[1].largest and not taught.limits[1].largest
    assert cards(plain) == [1, 1]
    assert cards(taught)[0] > 1 == cards(taught)[1]
    assert taught.notes[0].startswith("Calibrated on 1 measurement")
    assert cards(fit(RUN | OVERFLOWED, on=["rtx-4090", "l4"])) == cards(taught)


def test_the_page_counts_cards_with_the_calibration():
    def counts(**more):
        visit = Visit(model="llama-3-8b", finetune="lora", hardware="rtx-4090", chips=1, T=2048, **more)
        return [
            one.get("data-set")
            for one in visit.part("cards").iter("button")
            if "rtx-4090" in one.get("data-set")
        ]

    setting = calibration_setting(load_job(ON_A_4090 | OVERFLOWED).calibration)
    assert counts(global_batch=8)[0] != counts(global_batch=8, calibration=setting)[0]


def test_a_measurement_that_calibrates_none_of_the_cards_is_named():
    unused = "Calibration entry 1 is not used: it was measured on another kind of chip."
    for answer in (fit, compare):
        assert unused in answer(RUN | OVERFLOWED, ["h100", "l40s"]).notes
        assert unused not in answer(RUN | OVERFLOWED, ["h100", "rtx-4090"]).notes


def test_a_price_is_of_the_job_s_own_card_alone(capsys):
    priced = ON_A_4090 | {"tokens": 1e8, "price_per_chip_hour": 0.5}
    own, other = (row.plan for row in fit(priced, on=["rtx-4090", "h100"]).cards)
    assert (own.cost, other.cost) == (approx(0.5 * 24 * own.days), None)
    flags = "--model llama-3-8b --finetune lora --seq-len 2k --global-batch 8 --hardware rtx-4090 --chips 1"
    for offers in ("h100", "rtx-4090 h100"):
        assert main(f"compare {flags} --price-per-chip-hour 0.5 --json --on {offers}".split()) == 0
        rows = json.loads(capsys.readouterr().out)["rows"]
        prices = [(row["hardware"], row["price_per_chip_hour"]) for row in rows]
        assert prices == [("RTX 4090", 0.5), ("H100", None)]


def test_the_library_compares_the_offers_alone_and_in_their_order():
    assert [row.offer.hardware.name for row in compare(ON_A_4090, ["h100", "l4"]).rows] == ["H100", "L4"]


def test_a_comparison_says_that_a_price_of_no_chip_is_not_used():
    result = compare(RUN | {"tokens": 1e8, "price_per_chip_hour": 2}, ["h100"])
    assert result.rows[0].plan.cost is None
    assert any("its price is not used" in note for note in result.notes)


@pytest.mark.parametrize("keys", [{"price_per_chip_hour": 2}, {"calibration": [{"nccl": LINK_TEST}]}])
def test_what_is_of_one_cluster_needs_its_hardware(keys):
    with pytest.raises(InputError, match=r"needs (its )?hardware"):
        fit(RUN | keys, ["h100", "a100"])


@pytest.mark.parametrize("command", ["fit", "compare"])
def test_a_changed_figure_needs_the_hardware_that_it_changes(command, capsys):
    flags = "--model llama-3-8b --seq-len 2k --global-batch 8 --on h100 --set HBM=20GB"
    assert main([command, *flags.split()]) == 2
    assert "needs --hardware" in capsys.readouterr().err


def test_pinned_degrees_give_the_cards_of_what_fits():
    result = fit(RUN | {"hardware": "h100", "layout": {"dp": 4}})
    assert (result.request.job.chips, result.limits[0].longest.layout.dp) == (4, 4)


def test_epochs_beside_a_budget_of_tokens_are_refused():
    with pytest.raises(InputError, match="by tokens, or by samples and epochs"):
        estimate(ON_A_4090 | {"tokens": 1e9, "epochs": 3})


@pytest.mark.parametrize(
    ("keys", "name"),
    [
        ({"reference": "resident"}, "reference"),
        ({"attention_dropout": 0.1}, "attention_dropout"),
        ({"torch_compile": "model"}, "torch_compile"),
        ({"finetune": None, "framework": "megatron", "layout": {"liger_kernels": True}}, "liger_kernels"),
    ],
)
def test_a_key_of_another_objective_or_framework_is_named(keys, name):
    said = estimate(RUN | {"hardware": "h100", "chips": 8} | keys).warnings
    assert any(name in warning and "is passed over" in warning for warning in said)


def test_a_review_is_calibrated_by_the_tests_of_the_links_that_an_import_lists():
    spec = RUN | {"finetune": None, "hardware": "h100", "chips": 8, "framework": "torchtitan"}
    slow = review(spec, {"nccl": [LINK_TEST]}).estimate.step_time_s
    assert slow == estimate(spec | {"calibration": [{"nccl": LINK_TEST}]}).step_time_s
    assert slow > 1.2 * estimate(spec).step_time_s


@pytest.mark.parametrize(
    "keys",
    [
        {"finetune": "qlora", "seq_len": 4096, "global_batch": 16, "mean_seq_len": 600},
        {"finetune": "qlora", "seq_len": 4096, "global_batch": 16},
        {"hardware": "h100", "objective": "dpo", "seq_len": 4096},
        {"hardware": "h100", "chips": 8, "finetune": None, "samples": 1000, "global_batch": 64},
    ],
)
def test_a_review_of_a_plan_finds_nothing_that_the_plan_did_not_offer(keys):
    planned = plan(ON_A_4090 | keys)
    offered = min(one.step_time_s for one in (planned.best, *(item.plan for item in planned.advice)))
    for change in review(planned.best.job).changes:
        assert change.plan.step_time_s > 0.98 * offered
        assert not change.plan.layout.offload


def test_liger_is_not_offered_for_a_model_that_it_has_no_kernels_for():
    def offers(**shape):
        model = {"layers": 24, "hidden": 2048, "ffn": 8192, "heads": 16, "vocab": 50304, **shape}
        planned = plan(ON_A_4090 | {"model": model})
        plans = (
            *(item.plan for item in planned.advice),
            *(one.plan for one in review(planned.best.job).changes),
        )
        return [one.layout.liger_kernels for one in plans].count(True)

    assert (offers() >= 2, offers(gated=False, norm_bias=True)) == (True, 0)


@pytest.mark.parametrize("model", ["Qwen/Qwen3-4B", "Qwen/Qwen3-14B"])
def test_a_plan_that_counts_its_cards_without_offloading_does_not_offload(model):
    spec = {"model": model, "hardware": "rtx-4090", "seq_len": 4096, "global_batch": 64}
    planned = plan(spec)
    assert not any(one.layout.offload for one in planned.plans)
    assert any(one.layout.offload for one in plan(spec | {"chips": planned.job.chips}).plans)
    assert planned.best.layout == fit(spec).cards[0].plan.layout


def test_the_page_s_offer_of_liger_can_be_taken():
    visit = Visit(model="llama-3-8b", finetune="qlora", hardware="rtx-4090", chips=1, T=4096, global_batch=16)
    assert "Liger" in visit.text("advice")
    visit.press("advice", "Make this change")
    assert "Liger" in visit.text("answer") and "Liger" not in visit.text("advice")


@pytest.mark.parametrize(
    "keys",
    [
        {
            "model": "HuggingFaceTB/SmolLM3-3B",
            "finetune": None,
            "global_batch": 1,
            "framework": "transformers",
        },
        {
            "model": "google/gemma-3-4b-it",
            "finetune": {"method": "lora", "modules_to_save": ["lm_head"]},
            "hardware": "rtx-5090",
            "chips": 16,
            "seq_len": 32768,
            "global_batch": 32,
        },
    ],
)
def test_a_review_of_a_plan_finds_no_better_way_to_hold_the_states(keys):
    best = plan(ON_A_4090 | keys).best
    for change in review(best.job).changes:
        assert not change.keys.keys() & {"sharding", "zero"}


def test_adapters_that_overflow_one_card_get_checkpointing_and_not_deepspeed():
    layout = {"microbatch": 1, "recompute": "none", "chunked_loss": False, "attention_kernel": "sdpa"}
    keys = {"model": "meta-llama/Llama-3.2-3B", "seq_len": 4096, "packing": True, "layout": layout}
    adapters = {"finetune": {"method": "lora", "rank": 32, "dropout": 0.05}}
    first = review(ON_A_4090 | keys | adapters).changes[0].plan.layout
    assert (first.recompute, first.zero, first.offload) == ("full", 0, ())


@pytest.mark.parametrize("named", [{}, {"framework": "transformers"}])
@pytest.mark.parametrize(("chips", "batch", "even"), [(3, 16, 15), (7, 32, 35)])
def test_cards_that_cannot_share_a_fine_tuning_batch_get_another_and_no_pipeline(named, chips, batch, even):
    spec = ON_A_4090 | named | {"chips": chips, "global_batch": batch}
    planned = plan(spec)
    assert planned.best is None and "cannot all share out the batch" in planned.answer
    assert planned.advice[0].changes == {"global_batch": even}
    assert plan(spec | planned.advice[0].changes).best.framework == "transformers"


def test_a_job_that_no_batch_would_fit_on_its_odd_cards_is_offered_more():
    planned = plan(ON_A_4090 | {"model": "llama-3-70b", "chips": 3, "layout": {"offload": []}})
    assert "more_chips" in [item.kind for item in planned.advice]


def test_the_page_s_offer_of_an_even_batch_can_be_taken():
    visit = Visit(model="llama-3-8b", finetune="lora", hardware="rtx-4090", chips=3, T=2048, global_batch=16)
    assert "a batch of 15" in visit.text("advice")
    visit.press("advice", "Make this change")
    assert "on 3 GPUs" in visit.text("answer").replace("\xa0", " ")


def test_cards_that_hold_a_job_only_by_offloading_are_not_just_said_to_be_too_few():
    # Adam's 16 bytes for each of 8 billion weights are more than one card has.
    answer = fit({"model": "Qwen/Qwen3-8B", "hardware": "a100", "seq_len": 4096}).answer
    assert "with offloading to the CPU. Without offloading, it needs" in answer
