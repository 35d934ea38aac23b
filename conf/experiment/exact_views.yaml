# @package _global_
# GASSER's bands against random views at equal rates, with no optimiser's noise: clean, and under DICE.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: cora,citeseer,chameleon_filtered
      method: exact_low,exact_uniform,exact_random
      seed: range(30)
      attack: none,dice

report:
  tables:
    exact_views: {title: Views under the exact solver, rows: method, columns: [dataset, attack]}
