"""How MaxText runs a step: what it holds in memory, and what it sends.

Three small costs are left out. A tiled loss gathers the output matrix once for each tile. Sorting the
experts' buffers, which are sized for the worst routing, takes longer than is estimated. And a pipeline's
stages share the output head's work, which the estimate gives to the last.
"""
