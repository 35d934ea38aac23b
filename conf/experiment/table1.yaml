# @package _global_
# GASSER's Table 1: the graphs' statistics.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: cora,citeseer,pubmed,computers,photo,chameleon,squirrel,actor,chameleon_filtered,squirrel_filtered
      analysis: statistics
      train: "false"
