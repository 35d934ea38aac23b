_target_: gasser.datasets.synthetic.Synthetic
num_nodes: 2000
degree: 6
homophily: 0.8
num_classes: 5
num_features: 1000
signal: 0.15  # the share of a node's words that come from its class's topic
seed: 0  # of the graph; the job's seed draws the split
normalize: none
train_share: 0.05
val_share: 0.25
splits: null
