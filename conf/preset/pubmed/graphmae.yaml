# @package _global_
presets:
  preset: "the authors' for the nearest graph, cora; standardised features"
dataset: {normalize: columns}
