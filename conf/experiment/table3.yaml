# @package _global_
# GASSER's Table 3: three frameworks with their own views and with GASSER's.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: cora,citeseer,pubmed,chameleon,squirrel,actor
      method: grace,grace_gasser,mvgrl,mvgrl_gasser,cca_ssg,gasser,random,untrained
      seed: range(3)

report:
  tables:
    table3:
      title: "Table 3: GASSER's views in other frameworks"
      rows: method
      columns: dataset
      score: test_accuracy
      published: table3.csv
      note: GASSER and Random views both use CCA-SSG's loss.
