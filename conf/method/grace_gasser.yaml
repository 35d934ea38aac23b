# @package _global_
defaults:
  - grace
  - override /augmentation: gasser

report: {name: GRACE+GASSER, control: grace}
