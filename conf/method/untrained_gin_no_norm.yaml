# @package _global_
# A second control, since batch norm's statistics alone move the scores by several points, either way.
defaults:
  - untrained_gin

encoder: {norm: none}
report: {name: "Untrained GIN, no norm"}
