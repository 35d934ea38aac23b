# @package _global_
# A search for each dataset and method, all with one budget, over what their components' `search:` blocks declare.
defaults:
  - override /tuning: none

seeds: [0, 1]
search:
  trials: 30
  prune: true  # stop weak trials early, by a quick probe on validation
  seed: 0  # the sampler's
  space: {}  # adds to those blocks or replaces their values, as in search.space.framework.lr=[1e-3,1e-2]
  trial: 0  # swept below

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      search.trial: range(${search.trials})
