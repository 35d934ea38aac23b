# @package _global_
presets:
  preset: "the nearest graph, cora; no self-loops, chosen on validation"
encoder: {self_loops: false}
