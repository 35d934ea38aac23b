"""The metrics' names. Imports nothing heavy."""

from collections.abc import Mapping

TITLES = {
    "accuracy": "accuracy",
    "micro_f1": "micro-F1",
    "macro_f1": "macro-F1",
    "roc_auc": "ROC-AUC",
    "average_precision": "average precision",
    "mrr": "MRR",
    "hits_at_100": "Hits@100",
    "recall_at_10": "recall@10",
    "ndcg_at_10": "NDCG@10",
    "popularity_recall_at_10": "popularity's recall@10",
    "popularity_ndcg_at_10": "popularity's NDCG@10",
    "r2": "R²",
    "rmse": "RMSE",
    "nmi": "NMI",
    "ari": "ARI",
}
LOWER_IS_BETTER = ("rmse",)
MRR_NON_EDGES = 100  # among which each held-out edge is ranked
HITS = 100  # an edge is a hit if fewer than so many of the held-out non-edges score as high
RECOMMENDED = 10  # for each node, where recommendations are scored


def title(metric: str) -> str:
    return TITLES.get(metric, metric)


def signed(metric: str, value: float) -> float:
    """The value, signed so that more is better."""
    return -value if metric in LOWER_IS_BETTER else value


def shown(metric: str, value: float, decimals: int = 1) -> str:
    """`rmse` has the labels' unit, so it gets significant digits."""
    return f"{value:.4g}" if metric == "rmse" else f"{value:.{decimals}f}"


def listed(metrics: Mapping[str, float], part: str) -> str:
    """Such as `accuracy 81.2, macro-F1 80.0`, for the part `val` or `test`."""
    values = {key.removeprefix(f"{part}_"): value for key, value in metrics.items() if key.startswith(f"{part}_")}
    return ", ".join(f"{title(name)} {shown(name, value)}" for name, value in values.items())
