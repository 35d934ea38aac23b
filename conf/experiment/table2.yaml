# @package _global_
# GASSER's Table 2, with rows for equally tuned random views and the untrained encoder.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: cora,citeseer,pubmed,computers,photo,chameleon,squirrel,actor
      method: mlp,gcn,dgi,mvgrl,grace,bgrl,cca_ssg,af_gcl,gca,gcl_span,gasser,random,untrained
      seed: range(3)
