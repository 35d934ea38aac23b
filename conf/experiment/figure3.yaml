# @package _global_
# GASSER's Figure 3: accuracy under attack. The paper names no baselines, so these are our choice.
# For the panels of PRBCD, which is slow, add: dataset=cora,citeseer attack=prbcd
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: cora,citeseer,chameleon,actor
      method: gasser,random,cca_ssg,grace,untrained
      seed: range(3)
      attack: none,random,dice
      attack.budget: 0.05,0.1

report:
  figures:
    figure3:
      title: "Figure 3: accuracy under attack"
      x: attack.budget
      lines: method
      panels: [attack, dataset]
      labels: {attack.budget: Budget (share of the edges)}
      note: Unless attack.stage says otherwise, the encoder is pretrained on the clean graph.
