# @package _global_
defaults:
  - override /augmentation: none

framework:
  _target_: gasser.frameworks.cca_exact.CcaExact
  components: 512  # principal components of the features
  width: 256
  steps: 10  # of smoothing over the edges
  restart: 0.1
  ridge: 2.0
  pairs: 2  # of views, where there is an augmentation
  # Accepted so that one sweep can span the group.
  _ignored_: [epochs, lr, weight_decay, patience]
  epochs: 0
  lr: 0
  weight_decay: 0
  patience: null
  search:
    width: [64, 128, 256]
    steps: [2, 5, 10]
    restart: [0.05, 0.1, 0.2]
    ridge: tag(log, interval(0.2, 20))
encoder:
  search: null  # it has no network
