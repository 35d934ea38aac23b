# @package _global_
defaults:
  - override /augmentation: none

framework:
  _target_: gasser.frameworks.af_gcl.AfGcl
  epochs: 500
  lr: 1e-3
  weight_decay: 1e-2
  patience: null
  seeds: 256
  pool: 512
  hops: 2
  positives: 5
  negatives: 100
  search:
    lr: tag(log, interval(2e-4, 5e-3))
    weight_decay: tag(log, interval(1e-5, 1e-2))
    positives: [2, 5, 10]
encoder:
  hidden: 1024
  activation: prelu
  activate_last: true
  dropout: 0.3
  search:
    hidden: [256, 512, 1024]
