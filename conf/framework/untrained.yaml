# @package _global_
defaults:
  - override /augmentation: none

framework:
  _target_: gasser.frameworks.untrained.Untrained
  # Accepted so that one sweep can span the group.
  _ignored_: [epochs, lr, weight_decay, patience]
  epochs: 0
  lr: 0
  weight_decay: 0
  patience: null
encoder:
  search:
    dropout: null
