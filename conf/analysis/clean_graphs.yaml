_target_: gasser.analyses.toys.CleanGraphs
_needs_graph_: false
seed: ${seed}
