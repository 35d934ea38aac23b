# @package _global_
defaults:
  - override /augmentation: none

framework:
  _target_: gasser.frameworks.graphmae.GraphMae
  epochs: 100
  lr: 1e-3
  weight_decay: 2e-4
  patience: null
  mask: 0.5  # the share of the nodes to reconstruct
  replace: 0.05  # the share of those that get another node's features in place of the token
  gamma: 3
  standardise: true  # reconstruct the features' z-scores
  search:
    lr: tag(log, interval(2e-4, 5e-3))
    mask: [0.25, 0.5, 0.75]
    gamma: [1, 2, 3]
encoder:
  activation: prelu
  activate_last: true
  dropout: 0.2
