# @package _global_
# The whole space of GASSER's Section 6.1.4, for one dataset and one augmentation.
defaults:
  - override /tuning: none
  - override /hydra/sweeper: optuna

seeds: [0, 1]
search:
  trials: 30
  # A key that the job does not use, or that the command line sets, is left out.
  space:
    augmentation:
      size: [100, 200, 500]
      skip: [10, 50, 100]
      pivot: [0.5, 0.7, 0.9]
      drop: [0.0, 0.1, 0.2, 0.3, 0.4]
      add: [0.0, 0.1, 0.2, 0.3, 0.4]
      mask: [0.0, 0.1, 0.2, 0.3, 0.4]
    framework:
      # The paper's five values, read both as Eq. 7's α and as the λ of CCA-SSG's code, which is half of it.
      decorrelation: [5e-5, 1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 1e-2]
    encoder:
      hidden: [128, 256, 512]
      layers: [1, 2]
      dropout: [0.0, 0.3, 0.6]

hydra:
  mode: MULTIRUN
  sweeper:
    direction: maximize
    n_trials: ${search.trials}
    n_jobs: 1
    sampler:
      seed: 0
