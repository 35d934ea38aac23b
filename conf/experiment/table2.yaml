# @package _global_
# GASSER's Table 2, with rows for equally tuned random views, the untrained encoder and propagation alone.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: cora,citeseer,pubmed,computers,photo,chameleon,squirrel,actor
      method: mlp,gcn,dgi,mvgrl,grace,bgrl,cca_ssg,af_gcl,gca,gcl_span,gasser,random,untrained,propagated
      seed: range(3)

report:
  tables:
    table2:
      title: "Table 2: node classification"
      rows: method
      columns: dataset
      score: test_accuracy
      published: table2.csv
      note: GASSER and Random views both use CCA-SSG's loss.
