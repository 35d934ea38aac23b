# @package _global_
defaults:
  - override /augmentation: none
  - override /encoder: gin_jk

framework:
  _target_: gasser.frameworks.infograph.InfoGraph
  epochs: 20
  lr: 1e-3
  weight_decay: 0
  patience: null
  search:
    lr: tag(log, interval(1e-4, 1e-2))
