"""How MaxText is told the batch, and the pieces that it cuts the batch into. Layouts here count devices."""

from math import inf, nextafter

from shardwise.job.job import Job
from shardwise.parallel.layout import Layout

# Every tile gathers the output matrix again, so a chip needs about this many tokens of it to hide that.
_TILE_TOKENS = 4096
SPLASH_BLOCKS = (512, 256, 128)  # the first is base.yml's


def passes(job: Job, layout: Layout) -> int:
    """`gradient_accumulation_steps`. One pass of its pipeline takes all the microbatches."""
    return 1 if layout.pp > 1 else job.microbatches(layout)


def per_device_batch_size(job: Job, layout: Layout) -> float:
    """MaxText multiplies this by the devices and rounds down, which must not lose a sequence."""
    sequences = job.global_batch // passes(job, layout)
    share = sequences / layout.chips
    return share if int(share * layout.chips) == sequences else nextafter(share, inf)


def loss_tokens(job: Job, layout: Layout) -> int:
    """Those whose logits a chip takes in one pass. Pipeline stages share the output head's work."""
    return job.batch_tokens // (passes(job, layout) * layout.dp * layout.cp * layout.pp)


def vocab_tiles(job: Job, layout: Layout) -> int:
    """`num_vocab_tiling`: a power of two that divides a device's tokens, as configs/types.py counts them."""
    if not layout.chunked_loss:
        return 1
    counted, tokens, tiles = per_device_batch_size(job, layout) * job.seq_len, loss_tokens(job, layout), 1
    while (tiles == 1 or tokens > tiles * _TILE_TOKENS) and counted % (2 * tiles) == 0:
        tiles *= 2
    return tiles


def splash_block(seq_len: int, cp: int) -> int | None:
    """The TPU's attention kernel takes whole blocks. To balance its work, CP gives each chip two pieces."""
    pieces = 2 * cp if cp > 1 else 1
    return next((block for block in SPLASH_BLOCKS if seq_len % (pieces * block) == 0), None)
