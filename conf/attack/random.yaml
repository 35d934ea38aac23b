_target_: gasser.attacks.random.RandomFlips
budget: 0.1  # changed pairs, as a share of the edges
mode: flip  # flip, add or remove
stage: downstream  # downstream or pretrain
_ignored_: [noise_rate]
noise_rate: 1.0
