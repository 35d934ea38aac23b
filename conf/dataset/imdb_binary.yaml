# @package _global_
defaults:
  - tu
  - _self_

dataset:
  name: IMDB-BINARY
  graphs: 1000
