# @package _global_
presets:
  preset: "DGL's example, for the public split"
framework: {epochs: 100, lr: 1e-3, tau: 0.4}
encoder: {hidden: [1024, 512], activation: prelu}
augmentation: {drop: 0.3, mask: 0.3}
