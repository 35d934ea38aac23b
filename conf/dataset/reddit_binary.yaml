# @package _global_
defaults:
  - tu
  - _self_

dataset:
  name: REDDIT-BINARY
  graphs: 2000
