# @package _global_
defaults:
  - vicreg
  - override /augmentation: none

report: {name: Without views}
