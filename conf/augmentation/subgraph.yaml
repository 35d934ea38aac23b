defaults: [nodes, _self_]
_target_: gasser.augmentations.nodes.Subgraph
subgraph: 1.0
