# @package _global_
default_band: auto
dataset:
  _target_: gasser.datasets.file.File
  path: ???  # an edge table (CSV, TSV, Parquet, a plain list), an .npz or a .pt
  nodes: null  # a node table, beside an edge table
  # The columns' names. null leaves weight, label or split unread.
  source: source
  target: target
  weight: weight
  id: id
  label: label
  split: split
  ignore: []  # columns of the node table that are not features
  header: null  # of the edge table; null: find out
  decimal: auto  # auto, point or comma
  encoding: null  # null: UTF-8, UTF-16 or Windows-1252
  normalize: auto  # auto, none, rows or columns
  train_share: 0.1  # of a drawn split
  val_share: 0.1
  splits: null
