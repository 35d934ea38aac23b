# @package _global_
# The space in which the recipe is tuned: method=recipe or recipe_random.
defaults:
  - search
  - override /method: recipe

search:
  trials: 10
  space:
    augmentation:
      drop: [0.1, 0.3, 0.5]
      mask: [0.0, 0.1, 0.3, 0.5]
      add: null
      size: null
      skip: null
      pivot: null
    framework:
      epochs: [20, 50, 100]
      decorrelation: [1e-4, 3e-4, 1e-3, 3e-3]
      lr: null
    encoder:
      hidden: [256, 512]
      activation: [elu, relu]
