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
encoder:
  hidden: [256, 128]
  activate_last: true
