# @package _global_
# The band sizes, skips and pivots of GASSER's Section 6.1.4.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      augmentation.size: 100,200,500
      augmentation.skip: 10,50,100
      augmentation.pivot: 0.5,0.7,0.9
