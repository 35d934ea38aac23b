# @package _global_
defaults:
  - override /augmentation: none

framework:
  _target_: gasser.frameworks.supervised.Mlp
  epochs: 3000
  lr: 0.01
  weight_decay: 5e-4
  patience: 100
  search:
    lr: tag(log, interval(1e-3, 3e-2))
    weight_decay: tag(log, interval(1e-5, 1e-2))
encoder:
  hidden: 64
  dropout: 0.5
  search:
    hidden: [32, 64, 256]
    dropout: [0.2, 0.5, 0.7]
    layers: [2, 3]
