# @package _global_
defaults:
  - override /augmentation: none

framework:
  _target_: gasser.frameworks.mcgl.Mcgl
  epochs: 10000
  lr: 0.005
  weight_decay: 1e-3
  patience: 100
  base: mlp  # mlp, logistic or svm
  batch: 50
  depth: 2  # K, the steps of a walk
  inference_depth: 2  # K'
  search:
    lr: tag(log, interval(1e-3, 3e-2))
    weight_decay: tag(log, interval(1e-5, 1e-2))
    depth: [1, 2, 3]
encoder:
  hidden: 64
  dropout: 0.5
  search:
    hidden: [32, 64, 256]
    dropout: [0.2, 0.5, 0.7]
    layers: [2, 3]
