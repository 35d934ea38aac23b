# @package _global_
# The closed-form methods beside the trained ones, each with its seconds.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: cora,citeseer,pubmed,computers,photo,ms_academic,chameleon,squirrel,actor,chameleon_filtered,squirrel_filtered
      method: auto,exact,propagated,gasser,recipe,gcn,mlp
      seed: range(3)

report:
  tables:
    auto: {title: The closed-form methods beside the trained ones, rows: dataset, columns: method, paired: false}
  figures:
    auto_time:
      title: Accuracy against time
      x: seconds
      lines: method
      panels: dataset
      note: A job's seconds run from loading the graph to the scores of all its splits.
