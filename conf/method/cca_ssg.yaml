# @package _global_
# Its authors' views, which add no edges. `random` is the same pair, searched over GASSER's space.
defaults:
  - override /framework: cca_ssg
  - override /augmentation: random
  - override /tuning: cca_ssg

augmentation: {search: {add: null}}  # its views add no edges
report: {name: CCA-SSG}
