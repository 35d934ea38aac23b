# @package _global_
# GASSER's control: random views, with the same tuning budget.
defaults:
  - override /framework: cca_ssg
  - override /augmentation: random

framework: {search: {lr: null}}  # the space of GASSER's paper has no learning rate
report: {name: Random views}
