# @package _global_
defaults: [/preset/actor/grace, /preset/shared/no_self_loops, _self_]
presets:
  preset: "the authors' for the nearest graph, cora; no self-loops, chosen on validation"
