# @package _global_
# GASSER's Table 2, with rows for equally tuned random views, the untrained encoder and propagation alone.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: cora,citeseer,pubmed,computers,photo,chameleon,squirrel,actor
      method: mlp,gcn,dgi,mvgrl,grace,bgrl,cca_ssg,af_gcl,gca,gcl_span,gasser,random,untrained,propagated
      seed: range(3)
