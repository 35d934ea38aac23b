# @package _global_
# Table 3's name for `gasser`.
defaults:
  - override /framework: cca_ssg
  - override /augmentation: gasser

framework: {search: {lr: null}}  # the space of GASSER's paper has no learning rate
report: {name: GASSER, control: random}
