# @package _global_
defaults: [/tuned/searched/cora/mvgrl/diffusion/gcn, _self_]
presets:
  tuned: "a validation search with the framework's own views"
