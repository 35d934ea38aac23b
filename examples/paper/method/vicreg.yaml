# @package _global_
defaults:
  - override /framework: vicreg
  - override /augmentation: random

report: {name: VICReg, control: random}
