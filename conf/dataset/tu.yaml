# @package _global_
# dataset=tu dataset.name=NCI109
default_band: low
dataset:
  _target_: gasser.datasets.tu.TuDataset
  name: ???
  url: https://www.chrsmrrs.com/graphkerneldatasets
  graphs: null  # how many it should hold
  normalize: auto
  folds: 10
  splits: null
