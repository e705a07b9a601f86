"""How a run is spread over chips: the layout, the mesh, collectives and pipeline schedules."""
