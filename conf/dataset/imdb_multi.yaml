# @package _global_
defaults:
  - tu
  - _self_

dataset:
  name: IMDB-MULTI
  graphs: 1500
