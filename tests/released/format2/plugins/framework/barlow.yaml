_target_: barlow.BarlowTwins
epochs: 50
