# @package _global_
defaults:
  - mvgrl
  - override /augmentation: gasser

report: {name: MVGRL+GASSER, control: mvgrl}
