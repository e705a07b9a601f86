"""The chapter's bounds, one file a scheme.

A layer is In[B,D] · W_in[D,F] · W_out[F,D] in bf16, and communication overlaps compute. Rings are taken
as large, so (n−1)/n is 1, but a degree of 1 costs nothing. Times are for one layer.

A scheme whose two times are equal is compute-bound. Experts that work in a latent space count as fewer
experts of full width, and the projections into and out of that space are left out.
"""
