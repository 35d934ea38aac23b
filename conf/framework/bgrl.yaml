# @package _global_
framework:
  _target_: gasser.frameworks.bgrl.Bgrl
  epochs: 10000
  lr: 5e-4
  weight_decay: 1e-5
  patience: null
  momentum: 0.99
  warmup: 0.1  # a share of the epochs
  predictor: 512
  search:
    lr: tag(log, interval(1e-4, 5e-3))
encoder:
  hidden: [256, 128]
  activation: prelu
  activate_last: true
  norm: batch
