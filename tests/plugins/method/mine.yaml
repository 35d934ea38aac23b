# @package _global_
defaults:
  - override /framework: agreement
  - override /augmentation: thinning
  - override /encoder: one_hop
