_target_: gasser.attacks.denoise.Denoise
noise_rate: 0.0  # the largest share of edges between different labels that is left
stage: downstream  # downstream or pretrain
_ignored_: [budget]
budget: 0.0
