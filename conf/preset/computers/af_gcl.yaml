# @package _global_
presets:
  preset: "the middle of the authors' ranges"
framework: {hops: 2}
