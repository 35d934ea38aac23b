# @package _global_
presets:
  preset: "the encoder of this graph's cca_ssg preset"
encoder: {self_loops: false}
