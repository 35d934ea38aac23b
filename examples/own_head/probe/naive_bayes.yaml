_target_: naive_bayes.NaiveBayes
