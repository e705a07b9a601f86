"""The limits of DeepEP's kernels that hold in both of its major releases."""

MOST_CHOICES = 32  # a warp has one thread for each of a token's experts
WARP_WIDTH = 256  # a warp's 32 threads each copy eight 16-bit values of a token at once
