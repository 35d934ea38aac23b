# @package _global_
# GASSER's Table 3: three frameworks with their own views and with GASSER's.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: cora,citeseer,pubmed,chameleon,squirrel,actor
      method: grace,grace_gasser,mvgrl,mvgrl_gasser,cca_ssg,gasser,random,untrained
      seed: range(3)
