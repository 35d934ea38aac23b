# @package _global_
presets:
  preset: "the defaults, on standardised features"
dataset: {normalize: columns}
