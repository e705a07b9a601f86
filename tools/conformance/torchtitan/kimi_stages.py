"""Tells Kimi K3's pipeline stages what they send, which in a real cluster they learn from each other."""

from typing import Any

import torch
from torchtitan.distributed import pipeline_parallel
from torchtitan.models.kimi_k3 import pipeline_parallel as kimi


def install(config: Any) -> None:
    parallelism, layers = config.parallelism, config.model.layers
    split = parallelism.pipeline_parallel_module_fqns_per_model_part
    routes = kimi.infer_block_layout_tables(
        stage_to_rank={stage: stage % parallelism.pipeline_parallel_degree for stage in range(len(split))},
        n_layers=len(layers),
        layers_per_block=layers[0].attn_res_block_size,
        layer_to_stage=kimi.layer_to_stage_from_split(split),
        cache=True,
    )
    plain, described = pipeline_parallel._static_stage_metadata, {}

    def describe(stage_io: Any, stage: int, stages: int) -> dict[str, Any]:
        """Each hop carries the hidden state, and the blocks' outputs that the next rank lacks."""
        metadata, hidden = plain(stage_io, stage, stages), stage_io.hidden
        described[stage] = dict(metadata)
        for side, sender in (("input", stage - 1), ("output", stage)):
            if 0 <= sender < stages - 1:
                shape = len(hidden), len(routes.delta_to_send(sender)), hidden.shape[-1]
                blocks = torch.empty(shape, dtype=hidden.dtype, device=hidden.device, requires_grad=True)
                described[stage][f"{side}_args"] += (blocks,)
                described[stage][f"{side}_grads"] += (blocks.detach(),)
        return metadata

    def rebuilt(stage: Any) -> Any:
        new = kimi.AttnResPipelineStage(
            stage.submod,
            stage.stage_index,
            stage.num_stages,
            stage.device,
            group=stage.group,
            get_mesh=stage._mesh_cache._get_mesh_cb,
            **described[stage.stage_index],
        )
        new.stage_index_to_group_rank = stage.stage_index_to_group_rank
        return new

    pipeline_parallel._unsupported_static_split = lambda _: None
    pipeline_parallel._static_stage_metadata, kimi._as_attn_res_stage = describe, rebuilt
