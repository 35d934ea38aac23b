# @package _global_
presets:
  tuned: the best of 4 settings on the nearest graph, cora
encoder:
  hidden: 512
  layers: 1
framework:
  lr: 0.001
