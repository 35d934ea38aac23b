# @package _global_
# Whole graphs: do spectral views help, and does any pretraining beat the untrained encoder, or counting subtrees?
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: mutag,proteins,nci1,dd,imdb_binary,imdb_multi,reddit_binary
      method: graphcl,infograph,graphcl_gasser,graphcl_random,untrained_gin,untrained_gin_no_norm,auto
      seed: range(3)

report:
  tables:
    whole_graphs:
      title: Classifying whole graphs
      rows: method
      columns: dataset
      score: test_accuracy
      published: whole_graphs.csv
      note: No method is tuned. The published figures come from an SVM, and these from the linear probe.
