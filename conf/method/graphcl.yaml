# @package _global_
defaults:
  - override /framework: graphcl
  - override /augmentation: nodes

augmentation: {drop: 0.2, mask: 0.0}  # the authors' rate, whichever views take the place of theirs
report: {name: GraphCL, control: untrained_gin}
