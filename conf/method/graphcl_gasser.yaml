# @package _global_
defaults:
  - graphcl
  - override /augmentation: gasser

report: {name: GraphCL+GASSER, control: graphcl_random}
