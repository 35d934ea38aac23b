# @package _global_
defaults:
  - override /framework: grace
  - override /augmentation: random

augmentation: {search: {add: null}}  # its views add no edges
report: {name: GRACE}
