"""The metrics' names, and how their values are formatted. This module must not import torch."""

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
    # The baseline that recommends the most popular items to every user.
    "popularity_recall_at_10": "popularity's recall@10",
    "popularity_ndcg_at_10": "popularity's NDCG@10",
    "r2": "R²",
    "rmse": "RMSE",
    "nmi": "NMI",
    "ari": "ARI",
}
LOWER_IS_BETTER = ("rmse",)
IN_LABEL_UNITS = ("rmse",)  # These can have any scale, so they keep significant digits. The others are percentages.
MRR_NON_EDGES = 100  # MRR ranks each held-out edge among this many non-edges
HITS_K = 100  # an edge is a hit if fewer than this many held-out non-edges score as high
NUM_RECOMMENDATIONS = 10  # recall and NDCG are computed on this many recommendations for each user


def title(metric: str) -> str:
    return TITLES.get(metric, metric)


def signed(metric: str, value: float) -> float:
    """Negates the value if lower is better, so that higher is always better."""
    return -value if metric in LOWER_IS_BETTER else value


def format_value(metric: str, value: float, decimals: int = 1) -> str:
    return f"{value:.4g}" if metric in IN_LABEL_UNITS else f"{value:.{decimals}f}"


def format_metrics(metrics: Mapping[str, float], part: str) -> str:
    """Formats the metrics of one `part`, "val" or "test", as in "accuracy 81.2, macro-F1 80.0"."""
    values = {key.removeprefix(f"{part}_"): value for key, value in metrics.items() if key.startswith(f"{part}_")}
    return ", ".join(f"{title(name)} {format_value(name, value)}" for name, value in values.items())
