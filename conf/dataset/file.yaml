# @package _global_
default_band: auto
dataset:
  _target_: gasser.datasets.file.File
  path: ???  # an edge table or a whole graph; docs/files.md lists the formats
  nodes: null  # a node table
  graphs: null  # a table of graphs, for a set of them
  # Columns, by name or by position from 0. null leaves weight, label or split unread.
  source: source
  target: target
  weight: weight
  time: null  # dates an edge; task=links then holds out the latest
  id: id
  label: label  # or several, as in [a,b]
  split: split
  relation: null  # the column that names each edge's relation
  graph: null  # names each row's graph, in a set of graphs
  smiles: null  # holds molecules, a graph a row
  scaffolds: true  # split molecules by their scaffolds
  ignore: []  # columns of either table that are not features
  categories: []  # columns whose numbers are codes
  dates: []  # columns whose numbers are Excel's dates
  keep: []  # columns that are features, whatever they look like
  edge_features: true  # false: the edges' repeats and further columns are unread
  missing: []  # further spellings of a missing value in a feature
  # Each of these settles a doubt, and an error says when. null: find out.
  unlabelled: null  # labels that mean none, such as [-1,NA]
  label_separator: null  # between a node's several labels, or none. null finds ';' and '|'
  kind: null  # of node, that is predicted; null: the one with labels
  ends: null  # a relation's two kinds, as in {cites: [paper,paper]}
  paths: []  # from the predicted kind, as in [paper-author]; by default, all the short ones
  bipartite: null  # true: sources and targets are different kinds of node
  numeric_ids: null  # true: 007, 7 and 7.0 are one node
  exact_ids: false  # true: every spelling is a node of its own: Ann and ann, NA and null
  layout: auto  # auto, edges (every row is an edge), adjacency_list or matrix
  header: null  # whether the edge table's first row names its columns
  nodes_header: null  # the same, for the node table
  comments: null  # true: rows such as #red,u2, and first or last rows unlike the others, are notes; false: data
  sheet: []  # of a workbook
  decimal: auto  # auto, point or comma: the decimal separator, where 1,250 or 3.953 is ambiguous
  day_first: null  # true: 01/02/2024 is in February
  encoding: null  # any of Python's codecs; null: UTF-8, UTF-16 or Windows-1252
  normalize: auto  # auto, none, rows, lengths or columns
  train_share: 0.1  # of a drawn split
  val_share: 0.1
  folds: ${default_folds}  # cross-validate in place of one drawn split
  splits: null
