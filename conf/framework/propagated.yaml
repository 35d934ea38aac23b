# @package _global_
defaults:
  - override /augmentation: none

framework:
  _target_: gasser.frameworks.propagated.Propagated
  steps: 2
  # Accepted so that one sweep can span the group.
  _ignored_: [epochs, lr, weight_decay, patience]
  epochs: 0
  lr: 0
  weight_decay: 0
  patience: null
  search:
    steps: [1, 2, 3, 5, 10]
encoder:
  search: null  # it has no network
