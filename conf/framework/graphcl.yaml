# @package _global_
defaults:
  - override /encoder: gin_jk

framework:
  _target_: gasser.frameworks.graphcl.GraphCL
  epochs: 20
  lr: 0.01
  weight_decay: 0
  patience: null
  tau: 0.2
  search:
    lr: tag(log, interval(1e-4, 1e-2))
    tau: [0.1, 0.2, 0.5]
