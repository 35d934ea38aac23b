# @package _global_
presets:
  pairing: the authors of GCL-SPAN
framework:
  epochs: 200
  lr: 1e-4
  patience: null
  combine: concatenate
encoder:
  layers: 2
