"""What a review asks for when a launch leaves something open."""

import pytest

from shardwise_site.cli import main

# LLaMA-3 8B, whose layers are also those of Mixtral 8x7B without its experts.
LAUNCH = (
    "torchrun {nodes} --nproc_per_node 8 pretrain_gpt.py --num-layers 32 --hidden-size 4096 "
    "--ffn-hidden-size 14336 --num-attention-heads 32 --group-query-attention --num-query-groups 8 --swiglu "
    "--normalization RMSNorm --disable-bias-linear --position-embedding-type rope --seq-length 8192 --bf16 "
    "--untie-embeddings-and-output-weights --micro-batch-size 1 --global-batch-size 128 "
    "--tensor-model-parallel-size 4"
)
MANIFEST = """\
kind: PyTorchJob
spec:
  replicas: 4
  args:
    - |
      {launch} --vocab-size 128256
"""


def reviewed(path, text, capsys):
    path.write_text(text)
    main(["review", str(path), "--hardware", "h100"])
    return "".join(capsys.readouterr())


@pytest.mark.parametrize(
    ("nodes", "said"),
    [("", "do not settle chips"), ("--nnodes 4", "on 32 × H100"), ("--standalone", "on 8 × H100")],
)
def test_a_manifests_command_is_not_taken_to_run_on_one_node(nodes, said, tmp_path, capsys):
    text = MANIFEST.format(launch=LAUNCH.format(nodes=nodes))
    assert said in reviewed(tmp_path / "job.yaml", text, capsys)


def test_a_question_comes_with_the_notes_that_help_to_answer_it(tmp_path, capsys):
    said = reviewed(tmp_path / "run.sh", LAUNCH.format(nodes=""), capsys)
    assert "model.vocab; give it with --set" in said
    assert "those of LLaMA-3 8B, whose vocabulary is 128,256" in said
    assert "Mixtral" not in said


@pytest.mark.parametrize(
    ("rank", "said"), [("$RANK", "do not settle chips"), ("3", "do not settle chips"), ("0", "on 8 × H100")]
)
def test_one_node_of_several_is_not_taken_for_the_cluster(rank, said, tmp_path, capsys):
    text = LAUNCH.format(nodes=f"--node_rank {rank}") + " --vocab-size 128256"
    assert said in reviewed(tmp_path / "run.sh", text, capsys)
