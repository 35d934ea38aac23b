# @package _global_
# The space in which the recipe is tuned, for one dataset and one method: recipe or recipe_random.
defaults:
  - override /method: recipe
  - override /hydra/sweeper: optuna

seeds: [0, 1]
search:
  trials: 10
  space:
    augmentation:
      drop: [0.1, 0.3, 0.5]
      mask: [0.0, 0.1, 0.3, 0.5]
    framework:
      epochs: [20, 50, 100]
      decorrelation: [1e-4, 3e-4, 1e-3, 3e-3]
    encoder:
      hidden: [256, 512]
      activation: [elu, relu]

hydra:
  mode: MULTIRUN
  sweeper:
    direction: maximize
    n_trials: ${search.trials}
    n_jobs: 1
    sampler:
      seed: 0
