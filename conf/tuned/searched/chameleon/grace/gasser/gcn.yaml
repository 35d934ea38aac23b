# @package _global_
defaults: [/tuned/searched/chameleon/grace/random/gcn, _self_]
presets:
  tuned: "a validation search with the framework's own views"
