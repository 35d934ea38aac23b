# @package _global_
defaults:
  - override /framework: infograph
  - override /augmentation: none

report: {name: InfoGraph, control: untrained_gin}
