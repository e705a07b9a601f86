"""The key `finetune` in jobs, plans, exports and flags, and the errors on measured runs."""

import json
import re
import tomllib
from pathlib import Path
from statistics import mean

import pytest
from planner.sample_jobs import job

from shardwise import estimate, plan
from shardwise.catalog.model_presets import MODELS
from shardwise.errors import InputError
from shardwise.estimator.workload import Workload
from shardwise.frameworks import PRETRAINING_FRAMEWORKS
from shardwise.planner import trust
from shardwise.reports.export import export
from shardwise_site.cli import main
from shardwise_site.training.measured.finetuning import memory_errors, table, time_errors
from shardwise_site.training.measured.runs import finetuning_runs

LORA = {"method": "lora", "rank": 8, "targets": ["q_proj", "v_proj"]}
GENERIC = {"framework": "generic"}


def one_card(finetune, model="llama-3-8b", seq_len=2048):
    return {**job(model, "rtx-4090", 1, seq_len, 8), "finetune": finetune}


@pytest.mark.parametrize(
    ("finetune", "said"),
    [
        ("dora", "lora, qlora"),
        (True, "finetune must be"),
        ({}, "needs a method"),
        ({**LORA, "rank": 0}, "finetune.rank"),
        ({**LORA, "rank": 2.5}, "finetune.rank"),
        ({**LORA, "targets": []}, "list of names"),
        ({**LORA, "targets": 3}, "list of names"),
        ({**LORA, "targets": ["wq"]}, "q_proj"),
        ({**LORA, "targets": [["q_proj"]]}, "q_proj"),
        ({**LORA, "targets": ["kv_b_proj"]}, "has none"),
        ({**LORA, "target": "q_proj"}, "targets"),
    ],
)
def test_a_bad_value_is_refused(finetune, said):
    with pytest.raises(InputError, match=said):
        estimate(one_card(finetune))


def test_a_target_that_the_model_lacks_is_named():
    result = estimate(one_card({**LORA, "targets": ["q_proj", "kv_b_proj"]}))
    assert any("has no kv_b_proj" in warning for warning in result.warnings)


@pytest.mark.parametrize("model", MODELS)
def test_every_preset_takes_adapters(model):
    spec = job(model, "h100", 64, 4096, 64, zero=3, framework="generic")
    whole, adapted = estimate(spec), estimate({**spec, "finetune": "qlora"})
    assert 0 < adapted.flops_per_step < whole.flops_per_step
    assert 0 < adapted.memory.weights < whole.memory.weights / 2


def test_8b_fits_one_consumer_card_only_with_adapters():
    assert plan(one_card(None)).best is None
    result = plan(one_card(LORA))
    assert result.best.fits and result.best.framework == "transformers" and not result.notes


def test_where_transformers_cannot_run_it_each_framework_says_why():
    result = plan({**job("llama-3-8b", "h100", 8, 2048, 8, pp=2), "finetune": LORA})
    assert result.best.framework == "generic"
    titles = ("Transformers: It has no pipeline", "Megatron-LM", "torchtitan", "MaxText", "LoRA")
    assert all(title in " ".join(result.notes) for title in titles)


def test_the_loss_is_chunked_only_where_that_helps():
    assert not plan(one_card("qlora", seq_len=256) | GENERIC | {"global_batch": 1}).best.layout.chunked_loss
    assert plan(one_card("qlora", seq_len=16_384) | GENERIC).best.layout.chunked_loss


def test_70b_in_4_bits_is_told_its_own_size_and_that_two_cards_will_do():
    result = plan(one_card({**LORA, "method": "qlora"}, "llama-3-70b", 512) | GENERIC | {"headroom": 0})
    # 68.45B weights of 4.127 bits, 2.1B of 16 bits, and 16M adapter weights of 18 bytes.
    assert "39.8\N{NO-BREAK SPACE}GB" in result.answer
    assert min(item.plan.job.chips for item in result.advice if item.plan.framework == "generic") == 2


@pytest.mark.parametrize("key", PRETRAINING_FRAMEWORKS)
def test_no_real_framework_is_given_settings_that_would_train_every_weight(key):
    result = estimate({**job("llama-3-8b", "h100", 8, 2048, 8), "finetune": LORA, "framework": key})
    assert result.framework == "generic" and "LoRA" in result.warnings[0]
    text = export(key, [result])
    assert "CANNOT EXPRESS" in text and all(line.startswith("#") for line in text.splitlines() if line)


def test_a_job_export_loads_back():
    best = plan(one_card(LORA)).best
    written = tomllib.loads(export("job", [best]))
    again = estimate(written)
    assert written["finetune"] == LORA
    assert (again.step_time_s, again.memory) == (best.step_time_s, best.memory)


@pytest.mark.parametrize("kind", ["markdown", "csv"])
def test_reports_name_the_adapters(kind):
    assert "LoRA of rank 8, on q" in export(kind, [estimate(one_card(LORA))])


def test_flags_change_only_their_own_part_of_a_files_key(tmp_path, capsys):
    path = tmp_path / "job.json"
    path.write_text(json.dumps(one_card(LORA)))
    main(["plan", str(path), "--finetune", "qlora", "--lora-targets", "up_proj, Q_proj", "--json"])
    finetune = json.loads(capsys.readouterr().out)["job"]["finetune"]
    assert finetune == {"method": "qlora", "rank": 8, "targets": ["q_proj", "up_proj"]}


def adapted_runs():
    return [run for run in finetuning_runs() if run.job.finetune]


def test_every_run_is_credited():
    assert (len(finetuning_runs()), len(adapted_runs())) == (20, 11)
    assert all(set(run.credit) == {"repository", "path", "commit", "licence"} for run in finetuning_runs())


@pytest.mark.parametrize("runs", [adapted_runs, finetuning_runs])
def test_mean_errors_are_within_15_percent_in_memory_and_30_in_time(runs):
    assert mean(map(abs, memory_errors(runs()))) <= 0.15
    assert mean(map(abs, time_errors(runs()))) <= 0.30


def test_the_docs_give_the_errors_to_within_what_a_small_refit_moves():
    page = (Path(__file__).parents[2] / "docs" / "accuracy.md").read_text(encoding="utf-8")
    written = [line for line in page.splitlines() if line.startswith("|")]
    for row in list(table())[2:]:
        (stated,) = (line for line in written if line.split("|")[1] == row.split("|")[1])
        figures, found = ([float(one) for one in re.findall(r"[0-9.]+", line)] for line in (stated, row))
        assert figures == pytest.approx(found, abs=3), row


def test_the_stated_range_of_time_holds_about_nine_runs_in_ten():
    runs = adapted_runs()
    assert mean(abs(error) <= trust.FINETUNING_TIME_ERROR for error in time_errors(runs)) >= 0.85
    stated = estimate(one_card(LORA) | GENERIC).error
    assert (stated.step_time, stated.like_measured_runs) == (trust.FINETUNING_TIME_ERROR, True)


def test_what_counts_as_measured_is_in_some_run():
    seen = {trait for run in adapted_runs() for trait in trust.traits(Workload(run.job), run.layout)}
    assert seen >= trust.FINETUNED_TRAITS
    assert {run.job.hardware.family for run in adapted_runs()} >= trust.FINETUNED_FAMILIES
    experts = estimate({**job("mixtral-8x7b", "h100", 8, 2048, 8), "finetune": LORA, **GENERIC})
    assert not experts.error.like_measured_runs
