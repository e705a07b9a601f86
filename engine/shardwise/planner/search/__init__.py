"""The search for a job's best layouts. `plan.plan` is the way in.

As far as the framework allows, it tries:
- every `tp`, `pp`, `dp` and `cp` that use all the chips, and every `ep` with an `expert_tp` of 1 or `tp`;
- as `replicas`, every divisor of `dp` that leaves ZeRO-2 or ZeRO-3 two ranks to shard over;
- as `microbatch`, every divisor of a rank's sequences;
- as `virtual_stages`, every divisor of the longest stage's layers, if `pp` divides the microbatches;
- even stages, fewer layers beside the head, and the nearest splits that keep a shared indexer together;
- the fewest recomputed or offloaded layers that leave the headroom, or all of them if that choice is pinned;
- the values in the framework's menu for the other keys of `space.SEARCHED`.
"""
