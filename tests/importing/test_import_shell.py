"""What a script's variables come to. None stands for a value that only running it would tell."""

import pytest
from importing.run_files import chosen, imported

from shardwise import import_files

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
        ("TP=$(nproc)", None),
        ("TP=`nproc`", None),
        ("TP=$1", None),
        ("TP=$((1 / 0))", None),
        ("TP=1; if [ -f x ]; then TP=2; fi", None),
        ("case $1 in a) TP=1;; b) TP=2;; esac", None),
        ("for TP in 1 2; do :; done", None),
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
    assert import_files([script, ("conf/sizes.sh", b"\nTP=4\n")]).sources["layout.tp"][1:] == (2, "TP=4")
    assert any("sizes.sh" in note for note in import_files([script]).notes)


def test_nothing_is_run(tmp_path):
    mark = tmp_path / "mark"
    imported(f"TP=$(touch {mark}); touch {mark}{LAUNCH}")
    imported(f"import os\nos.mkdir({str(mark)!r})\ntraining = TrainingConfig(seq_len=8)\n")
    assert not mark.exists()
