# @package _global_
# With its authors' settings. `random` is the same pair, tuned as GASSER is.
defaults:
  - override /framework: cca_ssg
  - override /augmentation: random
  - override /tuning: none

augmentation: {search: {add: null}}  # its views add no edges
report: {name: CCA-SSG}
