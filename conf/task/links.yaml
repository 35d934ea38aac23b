_target_: gasser.tasks.links.Links
val_share: 0.05  # of the edges
test_share: 0.1
relation: null  # the one to predict, where a graph has several
top: 10  # missing edges stored for each node
