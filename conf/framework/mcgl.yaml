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
encoder:
  hidden: 64
  dropout: 0.5
