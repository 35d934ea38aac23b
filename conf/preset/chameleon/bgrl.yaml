# @package _global_
defaults: [/preset/cora/bgrl, /preset/shared/no_self_loops, _self_]
presets:
  preset: "the nearest graph, cora; no self-loops, chosen on validation"
