_target_: gasser.attacks.dice.Dice
budget: 0.1  # changed pairs, as a share of the edges
stage: downstream  # downstream or pretrain
_ignored_: [noise_rate]
noise_rate: 1.0
