# @package _global_
# dataset=pyg dataset._target_=torch_geometric.datasets.KarateClub
# Give the class's other arguments as +dataset.NAME=VALUE.
default_band: auto
dataset:
  _target_: ???
  name: null
  root: null  # null: below data_root
  normalize: auto  # auto, none, rows, lengths or columns
  train_share: 0.1  # of a drawn split
  val_share: 0.1
  folds: ${default_folds}  # cross-validate in place of one drawn split
  scaffolds: true  # split molecules that carry `smiles` by their scaffolds
  kind: null  # of a HeteroData: the kind of node that is predicted; null: the one with labels
  paths: []  # from that kind, as in [paper-author]; by default, all the short ones
  splits: null
