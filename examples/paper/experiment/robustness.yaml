# @package _global_
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: cora,citeseer
      method: vicreg,random
      attack: dice
      attack.budget: 0,0.1,0.2
      seed: 2,3,4

report:
  figures:
    robustness:
      title: Accuracy under the DICE attack
      x: attack.budget
      lines: method
      panels: dataset
      labels: {attack.budget: Share of edges changed}
