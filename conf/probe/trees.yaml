_target_: gasser.heads.trees.Trees
rounds: 1000
patience: 20
rate: 0.08
leaves: 15
column_share: 0.3
seed: 0
search:
  rate: tag(log, interval(0.02, 0.2))
  leaves: [7, 15, 31, 63]
