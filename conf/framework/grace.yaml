# @package _global_
framework:
  _target_: gasser.frameworks.grace.Grace
  epochs: 200
  lr: 5e-4
  weight_decay: 1e-5
  patience: null
  tau: 0.4
  head: null  # the head's inner width; null: the embedding's
  batch: null  # nodes sampled for the loss; null: all
  search:
    lr: tag(log, interval(1e-4, 5e-3))
    tau: [0.2, 0.4, 0.7, 0.9]
encoder:
  hidden: [256, 128]
  activate_last: true
