# @package _global_
defaults:
  - override /framework: bgrl
  - override /augmentation: random

augmentation: {search: {add: null}}  # its views add no edges
report: {name: BGRL}
