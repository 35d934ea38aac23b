# @package _global_
presets:
  preset: "the authors; unscaled words and standardised targets, chosen on validation"
dataset: {normalize: none}
