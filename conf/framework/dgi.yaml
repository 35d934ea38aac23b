# @package _global_
defaults:
  - override /augmentation: none

framework:
  _target_: gasser.frameworks.dgi.Dgi
  epochs: 10000
  lr: 1e-3
  weight_decay: 0
  patience: 20
  search:
    lr: tag(log, interval(2e-4, 5e-3))
encoder:
  layers: 1
  activation: prelu
  activate_last: true
