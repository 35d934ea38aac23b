# @package _global_
# The control of GraphCL and InfoGraph: their encoder with no training.
defaults:
  - override /framework: untrained
  - override /augmentation: none
  - override /encoder: gin_jk

report: {name: Untrained GIN}
