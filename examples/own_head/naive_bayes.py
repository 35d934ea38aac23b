from sklearn.naive_bayes import GaussianNB

from gasser import GasserError
from gasser.heads.base import Head


class NaiveBayes(Head):
    def __init__(self, smoothing=1e-3):
        self.smoothing = smoothing

    def fit(self, rows, supervision):
        if supervision.train_targets.dim() > 1:
            raise GasserError("NaiveBayes predicts one class, not numbers or several labels: use another probe.")
        fitted = GaussianNB(var_smoothing=self.smoothing).fit(rows.cpu(), supervision.train_targets.cpu())
        self.means = rows.new_tensor(fitted.theta_)
        self.variances = rows.new_tensor(fitted.var_)
        self.priors = rows.new_tensor(fitted.class_prior_)

    def scores(self, rows):
        distances = (rows[:, None] - self.means).square() / self.variances
        return self.priors.log() - (distances + self.variances.log()).sum(2) / 2
