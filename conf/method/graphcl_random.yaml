# @package _global_
# The control of graphcl_gasser: as many edges are dropped, at random.
defaults:
  - graphcl
  - override /augmentation: random

report: {name: GraphCL+random edges, control: untrained_gin}
