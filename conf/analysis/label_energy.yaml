_target_: gasser.analyses.spectral.LabelEnergy
bands: 10
