# @package _global_
# Several kinds of node: HeCo's graphs with 20 labels a class. Nothing is tuned, and both views have the default rates.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: heco_acm,heco_dblp
      method: auto,gasser,random
      seed: range(3)

report:
  tables:
    kinds:
      title: Several kinds of node
      rows: method
      columns: dataset
      score: test_macro_f1
      note: HeCo (Wang et al. 2021) reports 88.6 on ACM and 91.3 on DBLP, on the same splits.
