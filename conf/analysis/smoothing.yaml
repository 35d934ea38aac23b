_target_: gasser.analyses.toys.Smoothing
_needs_graph_: false
noise_rate: 0.3
depths: [0, 1, 2, 10]
seed: 0
