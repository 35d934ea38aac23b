_target_: gasser.attacks.none.NoAttack
# Accepted so that one sweep can span the group.
_ignored_: [budget, stage, noise_rate]
budget: 0.0
stage: downstream
noise_rate: 1.0
