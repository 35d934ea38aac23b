# @package _global_
defaults: [vicreg]
framework: {covariance: 0}
report: {name: Without the covariance term}
