# @package _global_
presets:
  preset: "the middle of the authors' ranges; no self-loops, chosen on validation"
framework: {hops: 3}
encoder: {self_loops: false}
