"""What a script's variables come to. None stands for a value that only running it would tell."""

import pytest
from planner.importing.run_files import chosen, imported

from shardwise import InputError, import_files

LAUNCH = "\npython pretrain_gpt.py --num-layers 2 --tensor-model-parallel-size $TP $MORE\n"


@pytest.mark.parametrize(
    ("script", "tp"),
    [
        ("A=3; TP=$(( (A + 1) * 2 ** 2 / 5 ))", 3),
        ("A=9; TP=$(( A > 8 ? 8 : A ))", 8),
        ("TP=2; ((TP *= 2))", 4),
        (': "${TP:=4}"', 4),
        ("TP=${1:-${OTHER:-2}}", 2),
        ('if [ -z "$TP" ]; then TP=4; fi', 4),
        ("SIZES=(1 2 4); TP=${SIZES[2]}", 4),
        ("M=70b; case $M in 7b|8b) TP=1;; 7*) TP=8;; *) TP=2;; esac", 8),
        ('M=b\nif [[ $M == a ]]; then TP=1\nelif [ "$M" = b -a 2 -gt 1 ]; then TP=2\nelse TP=3; fi', 2),
        ("TP=1; [ 1 -eq 1 ] && TP=2 || TP=3", 2),
        ("pick() { TP=$1; }; pick 4", 4),
        ("if [ -f x ]; then TP=2; else TP=2; fi", 2),
        ("if [ -f x ]; then TP=2; else exit 1; fi", 2),
        ("TP=2\nwhile [ $# -gt 0 ]; do TP=$2; shift; done", 2),
        ("TP=2 # TP=4\necho 'TP=8'", 2),
        ("TP=8\nTP=1 python convert.py", 8),
        ("TP=8; convert() { local TP=1; python convert.py --tp $TP; }; convert", 8),
        ("TP=8; ( TP=1; python convert.py )", 8),
        ("TP=8; echo 1 | read TP", 8),
        ("TP=8; if [ -f x ]; then TP=1; exit; fi", 8),
        ("pick() { TP=4; return; TP=1; }; pick", 4),
        ("for TP in 1 2; do :; done", 2),
        ("TP=1; until [ $TP -ge 8 ]; do ((TP *= 2)); done", 8),
        ("declare -A BY=([7b]=1 [70b]=8); M=llama-70b; TP=${BY[${M#*-}]}", 8),
        ("TP=$(expr 2 \\* 2)", 4),
        ('TP=2; while getopts t: flag; do TP=$OPTARG; done; for a in "$@"; do TP=1; done', 2),
        ('TP=2; source venv/bin/activate; eval "$(conda shell.bash hook)"', 2),
        ("source sizes.sh; TP=2", 2),
        ("TP=$(nproc)", None),
        ("TP=`nproc`", None),
        ("TP=$1", None),
        ("TP=$((1 / 0))", None),
        ("TP=1; if [ -f x ]; then TP=2; fi", None),
        ("case $1 in a) TP=1;; b) TP=2;; esac", None),
        ("for TP in $(ls); do :; done", None),
        ("TP=1; while [ -f x ]; do TP=$((TP * 2)); done", None),
        ("source sizes.sh; TP=${TP:-1}", None),
        ("TP=1; source sizes.sh", None),
        ("TP=1; export $(cat .env)", None),
        ("TP=1; grow() { ((TP++)); [ -f x ] || grow; }; grow", None),
        ('TP=1; eval "$(python sizes.py)"', None),
        ("TP=1; declare -n T=TP; T=2", None),
        ("SIZE=${1:-}; case $SIZE in 7b) TP=1;; 70b) TP=8;; *) exit 1;; esac", None),
    ],
)
def test_a_variable(script, tp):
    result = imported(script + LAUNCH)
    assert chosen(result, "tp") == (tp,)
    assert ("layout.tp" in result.missing) == (tp is None)


def test_a_flag_that_a_branch_may_add_is_asked_for():
    result = imported('TP=1; MORE="--bf16"; [ -n "$X" ] && MORE+=" --use-distributed-optimizer"' + LAUNCH)
    assert chosen(result, "precision", "zero") == ("bf16", None)
    assert "layout.zero" in result.missing


@pytest.mark.parametrize(
    "script",
    [
        'CMD="python x.py {}"; srun bash -c "cd /w && $CMD"',
        'CMD="python x.py\n  {}"; eval $CMD',
        "cat <<EOF | sbatch\npython x.py {}\nEOF",
        "ARGS=({})",
        "Run this:\n\n```bash\n$ python x.py {}\n```\nIt's quick.",
        "python x.py {} # --tensor-model-parallel-size 8\necho --tensor-model-parallel-size 2",
    ],
)
def test_where_the_flags_may_stand(script):
    assert chosen(imported(script.format("--seq-length 64 --tensor-model-parallel-size 4")), "tp") == (4,)


def test_a_sourced_file_is_followed_if_it_is_given():
    script = ("run.sh", f"source $HERE/sizes.sh{LAUNCH}".encode())
    assert import_files([script, ("conf/sizes.sh", b"\nTP=4\n")]).sources["layout.tp"][1:] == (
        2,
        "--tensor-model-parallel-size 4",
    )
    assert any("not given" in note for note in import_files([script]).notes)


def test_a_script_that_is_run_gets_its_callers_environment_and_arguments():
    inner = "train.sh", f"TP=${{TP:-1}}; MORE=$1{LAUNCH}".encode()
    result = import_files([inner, ("go.sh", b"TP=4 bash scripts/train.sh --use-distributed-optimizer")])
    assert chosen(result, "tp", "zero") == (4, 1)


def test_flags_that_a_comment_cuts_off_from_their_command_are_asked_for():
    command = (
        "python pretrain_gpt.py \\\n  --num-layers 2 \\\n  # --bf16 \\\n  --tensor-model-parallel-size 4\n"
    )
    assert "layout.tp" in imported(command).missing


def test_an_array_keeps_its_flags_beside_unknown_paths_patterns_and_doubtful_additions():
    script = (
        "TP=2; CK=$1; A=(--save $CK --load $CK --data-path data/* --wandb-name='M*E'"
        " --use-distributed-optimizer)\n"
        'if [ -n "$KEY" ]; then A+=(--wandb-project x); fi; MORE=${A[@]}'
    )
    result = imported(script + LAUNCH.replace("$MORE", '$MORE "$@"'))
    assert (chosen(result, "tp", "zero"), "unseen-arguments" in result.not_understood) == ((2, 1), False)


def test_flags_inside_a_quoted_value_are_no_settings():
    assert chosen(
        imported(f'TP=2; MORE=""{LAUNCH.rstrip()} --name "was --tensor-model-parallel-size 8"'), "tp"
    ) == (2,)


@pytest.mark.parametrize(
    "script",
    [
        "while true; do X=$X$X.; done",
        "for a in {1..99}{1..99}{1..99}; do for b in {1..999}; do X+=$a; done; done",
        "X=" + "$(" * 5000,
        "X=$((" + "(" * 5000,
        "X=a; Y=${X//" + "*a" * 500 + "b/c}; Z=$((9 ** 9 ** 9 ** 9))",
        "X='$X$X'; while :; do eval X=$X; done",
    ],
    ids=lambda script: script[:20],
)
def test_a_script_that_would_never_end_is_read_or_refused(script):
    try:
        tp = chosen(imported(f"TP=2\nif [ -f x ]; then\n{script}\nfi{LAUNCH}"), "tp")
    except InputError as error:
        assert "too long or too deeply nested" in str(error)
    else:
        assert tp == (2,)


def test_nothing_is_run(tmp_path):
    mark = tmp_path / "mark"
    imported(f"TP=$(touch {mark}); touch {mark}{LAUNCH}")
    imported(f"import os, torchtitan\nos.mkdir({str(mark)!r})\ntraining = TrainingConfig(seq_len=8)\n")
    assert not mark.exists()
