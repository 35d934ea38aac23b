# @package _global_
# GASSER's Figure 1: how far a view moves each tenth of the spectrum.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: cora,citeseer,chameleon,squirrel
      analysis: band_distance
      train: "false"
      seed: range(3)
