_target_: gasser.analyses.statistics.Statistics
