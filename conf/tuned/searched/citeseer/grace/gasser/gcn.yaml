# @package _global_
defaults: [/tuned/searched/citeseer/grace/random/gcn, _self_]
presets:
  tuned: "a validation search with the framework's own views"
