_target_: gasser.tasks.classify.Classify
refit: ${default_refit}  # after the scoring, fit the stored head on all the labels
inductive: false  # keep the test nodes and their edges from all training and validation
