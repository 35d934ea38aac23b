# @package _global_
defaults:
  - override /framework: barlow
  - override /augmentation: random
  - override /encoder: sage
report: {name: Barlow Twins, control: gasser}
