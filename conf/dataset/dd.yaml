# @package _global_
defaults:
  - tu
  - _self_

dataset:
  name: DD
  graphs: 1178
