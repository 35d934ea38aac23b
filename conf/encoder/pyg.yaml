_target_: gasser.encoders.pyg.Pyg
model: ???  # a model or a layer: its name in torch_geometric.nn, or a dotted path
arguments: {}  # more of its arguments, as in +encoder.arguments.K=3
hidden: 512
layers: null
activation: relu
activate_last: false
norm: none
dropout: 0.0
input_dropout: null
residual: false
self_loops: true
search:
  hidden: [128, 256, 512]
  layers: [1, 2]
  dropout: [0.0, 0.3, 0.6]
