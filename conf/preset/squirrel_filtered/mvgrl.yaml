# @package _global_
presets:
  preset: "the nearest graph, cora"
