_target_: gasser.analyses.spectral.BandDistance
bands: 10
rate: 0.2
band: ${default_band}
seed: ${seed}
