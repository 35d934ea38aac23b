# @package _global_
presets:
  pairing: the authors of GraphCL, who drop nodes or take a subgraph with equal chance
augmentation:
  subgraph: 0.5
