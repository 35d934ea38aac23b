_target_: gasser.results.loggers.NoLogger
