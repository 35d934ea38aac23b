# @package _global_
# The MCGL paper's 60-node graphs: as given, after one convolution, and after MCGL's labelling.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      analysis: clean_graphs
      train: "false"
