"""The checklist and the problems, over their own givens: every answer exists and fits, or says why not."""

from itertools import product

import pytest
from chapter.reading import Reading, chapter
from sweeps import sampled

import shardwise
from shardwise.catalog.model_presets import MODELS
from shardwise.chapter.estimated.layout import best_estimate
from shardwise.chapter.resolve import setup_of
from shardwise.chapter.subject import TRAINING
from shardwise.explorable.explaining.explain import explain
from shardwise.explorable.quantity import NotApplicable
from shardwise.explorable.state import State
from shardwise_site.hooks.claims.sweep import sweep, trial_of
from shardwise_site.training.hooks.measured_steps import compared_runs

KIMI = "model=kimi-k3&hardware=gb200&B=16000000&DP=1024&TP=1"
SMALL = "model=llama-3-8b&hardware=rtx-4090&DP=8&TP=1"
CLUSTERS = list(
    product(MODELS, ("h100", "gb200", "tpu-v5p", "tpu-v5e"), (8, 100, 576, 2304, 4096), (1e5, 2e6, 3e7))
)
GIVENS = {
    "p1": {"L": (1, 40, 200), "B": (1000, 16e6), "guess": (1, 438, 439, 4096)},
    "p2": {"DP": (1, 8, 64, 256, 1000, 4096, 24_576), "B": (1e4, 3e6, 1e8), "guess": (1, 3, 4, 8, 16, 40)},
    "p3": {"DP": (1, 2, 8, 12, 24, 1000, 4096), "B": (1000, 6e4, 4e6, 10_137_600, 1e9)},
    "p4": {"PP": (1, 3, 16, 48, 96), "DP": (1, 64), "microbatches": (1, 134, 135, 8192)},
    "p5": {"EP": (1, 2, 16, 100, 256, 512), "domain": (1, 8, 72), "F": (256, 2192, 2193, 65_536)},
    "p6": {
        "DP": (1, 8, 1000, 1024, 16_384),
        "T": (8192, 131_072),
        "B": (8192, 1e6, 2**22),
        "guess": (1, 32, 40),
    },
    "p7": {"B": (1000, 1e6, 2**22), "guess": (8, 256), "DP": (1, 3, 16), "TP": (1, 6, 8), "PP": (1, 2, 48)},
}


def checklists_answer(**given):
    return best_estimate(setup_of(State.of(TRAINING).with_all((k, str(v)) for k, v in given.items())))


@pytest.mark.parametrize("part", sampled(range(30), every=30))
def test_the_planner_runs_the_checklists_layout_and_is_sure_that_it_fits(part):
    outcomes = set()
    for model, hardware, chips, batch in CLUSTERS[part::29]:
        given = {"model": model, "hardware": hardware, "DP": chips, "TP": 1, "B": batch}
        try:
            found = checklists_answer(**given)
        except NotApplicable:
            outcomes.add("none")
            continue
        job = {"model": model, "hardware": hardware, "chips": chips, "seq_len": 8192}
        result = shardwise.estimate(
            {**job, "global_batch": found.job.global_batch, "layout": found.layout.to_dict()}
        )
        assert result.fits and result.leaves_headroom, given
        assert found.job.global_batch == pytest.approx(round(batch / 8192), rel=0.15)
        outcomes.add("found")
    assert outcomes == {"none", "found"}


MIXTURES = product(("deepseek-v3", "qwen3-235b", "mixtral-8x7b"), ("tpu-v5p", "h100", "gb200"), (512, 2048))


@pytest.mark.parametrize("case", sampled(MIXTURES, every=7))
def test_the_checklists_layout_is_nearly_as_fast_as_the_planners_best(case):
    model, hardware, chips = case
    found = checklists_answer(model=model, hardware=hardware, DP=chips, TP=1, B=2**23)
    job = {"model": model, "hardware": hardware, "chips": chips, "seq_len": 8192, "global_batch": 1024}
    best = shardwise.plan({**job, "layout": {"framework": "generic"}}, top=1).best
    assert shardwise.estimate({**job, "layout": found.layout.to_dict()}).mfu == found.mfu > 0.75 * best.mfu


def test_the_checklists_link_gives_the_planner_its_chips_and_its_batch():
    # 2M tokens are 244 sequences, which 512 × 8 chips can share only as 256.
    link = Reading("model=deepseek-v3&hardware=h100").session.scope.value("layout.link")
    assert link == f"model=deepseek-v3&hardware=h100&chips=4096&T=8192&B={256 * 8192}&mode=plan"


@pytest.mark.parametrize("case", GIVENS)
def test_the_claims_hold_over_a_problems_own_givens(case):
    names = [f"{case}.{name}" for name in GIVENS[case]]
    states = [list(zip(names, map(str, values), strict=True)) for values in product(*GIVENS[case].values())]
    page = chapter()
    own = type(page)(page.source, claims=[claim for claim in page.claims if f"{case}." in claim.source])
    outcomes = sweep(own, states)
    assert [(outcome.claim.source, outcome.link) for outcome in outcomes if outcome.false_in] == []
    assert outcomes and all(outcome.tried for outcome in outcomes)


@pytest.mark.parametrize(
    ("number", "near_miss", "solution"),
    [
        # 42.07 TB over 96 GB is 438.3.
        (1, "p1.guess=438", "p1.guess=439"),
        # The ratio is 2,550 / 4 / 732 = 0.87 with TP 2, and 4 × 2,550 / 13,824 = 0.74 with TP 4.
        (2, "p2.guess=5", "p2.guess=4"),
        # 4,096 × 2,475.
        (3, "p3.B=10137599", "p3.B=10137600"),
        # 15 / (135 + 15) is a tenth.
        (4, "p4.microbatches=134", "p4.microbatches=135"),
        # 0.997 crossings × 19,800 / 9 experts.
        (5, "p5.F=2192", "p5.F=2193"),
        # 1,024 GPUs for 32 sequences.
        (6, "p6.guess=16", "p6.guess=32"),
        (7, "p7.DP=32&p7.TP=8", "p7.DP=16&p7.TP=8&p7.PP=2"),
    ],
)
def test_each_problem_starts_unsolved_and_can_be_solved_at_par(number, near_miss, solution):
    def standing(link):
        lines = Reading(link).text.splitlines()
        return [line for line in lines if line.startswith(("Not solved", "✓ Solved", "No solution"))][
            number - 1
        ]

    assert standing("").startswith("Not solved yet. Par is")
    assert standing(near_miss).startswith("Not solved yet")
    assert standing(solution).startswith("✓ Solved at par")


def test_no_layout_within_the_budget_beats_the_last_problems_par():
    steps = []
    for dp, tp, pp in product((1, 2, 4, 8, 16, 32, 64), (2, 4, 8, 16), (1, 2, 3, 4, 5, 8, 10, 16)):
        scope = trial_of(chapter(), [("p7.DP", str(dp)), ("p7.TP", str(tp)), ("p7.PP", str(pp))]).scope
        is_solved = scope.value("p7.attempt.ratio") <= 1 and scope.value("p7.attempt.memory") <= 79e9
        if dp * tp * pp <= 256 and is_solved:
            steps.append(scope.value("p7.attempt.step"))
    # 6 × 70.55B × 2²² FLOPs on 256 GPUs at 990 TFLOP/s, and a bubble of one turn in 33.
    assert (
        min(steps)
        == chapter().scope.value("p7.attempt.best_step")
        == pytest.approx(7.006 * 33 / 32, rel=1e-3)
    )


@pytest.mark.parametrize(
    ("link", "words"),
    [
        (KIMI, "The closest is EP = 128, whose floor is 18,056."),
        (KIMI, "EP = 128 has the lowest floor, 18,056 tokens a chip."),
        (
            "model=llama-3-405b&hardware=h100&DP=1",
            "There is no safe answer. No layout of ours fits on 8",
        ),
        ("DP=1009&TP=1", "There is no safe answer. No layout of 1,009 chips gives every rank"),
        # The state alone is 18 × 8.03B / 8 = 18.1 GB, which fits but leaves too little for the count's error.
        (SMALL, "There is no safe answer. A chip would hold"),
        (SMALL, "too low, and no layout leaves that much free."),
        (SMALL, "Microbatches of one sequence bring that to"),
        # The book has 2 × (D + 2F) bytes a token, and a real layer 2 × (8D + 3F).
        ("", "a real layer keeps 2.52× what the book counts"),
        # The answer must solve the problem when it is typed in, which 10.1M does not.
        ("", "need a batch of 10,137,600."),
        # Weights and gradients alone are 6 × 70.6B / 4 = 106 GB.
        ("p4.PP=4&p4.microbatches=27", "No solution. A stage would hold"),
        ("p4.PP=48", "No solution. 48 stages cannot share 80 layers"),
        # 3M tokens keep 123 GB on each of 64 chips, but only 19 GB once recomputed.
        ("p2.DP=64", "Of the splits that hide and fit, 64 by 1 has the least traffic."),
        ("p2.DP=256", "Of the splits that hide and fit, 256 by 1 has the least traffic."),
        ("p3.DP=8", "There is no date. At a batch that hides FSDP’s traffic, the model does not fit"),
        ("p5.EP=100", "No solution. EP is 100, which does not divide the 256 routed experts."),
        ("p6.DP=16384&p6.B=8192&p6.T=8192", "No CP divides both 16,384 chips and a sequence of 8,192"),
        ("p6.DP=1000", "No CP divides both 1,000 chips and a sequence of 131,072 tokens"),
        ("p6.DP=8", "do not fit on these chips, whatever the CP"),
    ],
)
def test_an_answer_is_possible_or_gives_its_reason(link, words):
    assert words in Reading(link).text


@pytest.mark.parametrize("name", ["check.floor", "check.ep_floor"])
def test_a_floor_of_the_checklist_opens_to_its_formula(name):
    lines = explain(Reading(KIMI).session.scope, name, "tokens")["lines"]
    symbols = {piece["symbol"] for line in lines for piece in line["symbols"] if isinstance(piece, dict)}
    assert {"EP", "C", "F", "W_dcn"} <= symbols


def test_the_bound_is_under_half_of_each_real_step_and_the_estimate_closes_most_of_the_gap():
    runs = compared_runs()
    for _, bound_s, estimate_s, measured_s in runs:
        assert bound_s < measured_s / 2
        assert abs(estimate_s - measured_s) < (measured_s - bound_s) / 2
    # LLaMA-3.1 405B is compute-bound: three passes of 4·B·D·F in 126 layers, on 8,192 GPUs at 990 TFLOP/s.
    assert runs[0].bound_s == pytest.approx(3 * 126 * 4 * 2**24 * 16_384 * 53_248 / (8192 * 990e12))
