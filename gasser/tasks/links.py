"""Link prediction: distinguishing held-out edges from non-edges."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from torch import Tensor

from gasser import checks
from gasser.errors import GasserError
from gasser.evaluation import names
from gasser.evaluation.metrics import compute_metrics
from gasser.evaluation.supervision import Supervision
from gasser.frameworks.base import Framework
from gasser.graph import Graph
from gasser.heads.scorer import Normalisation, Scorer
from gasser.probes.base import BaseFit, Encoding, Fit
from gasser.support.seeds import numpy_stream
from gasser.tasks import recommendations
from gasser.tasks.base import HeldOut, Splitter, Task
from gasser.tasks.bipartite import bipartite_sides
from gasser.tasks.held_edges import HeldEdges, LabelledPairs, PairSupervision, hold_out_edges
from gasser.tasks.link_tables import LinkPredictor, missing_links, with_sides
from gasser.tasks.one_relation import hold_out_relation_edges
from gasser.tasks.pair_heads import debias_isolated_nodes, pair_feature_fits
from gasser.tasks.predictor import BasePredictor, Columns, Predictor
from gasser.tasks.rankers import LinkFit, ProductRanker, dot_product_head, find_pair_block, ranker_for
from gasser.tasks.recommendations import popularity_ranker, recommendation_scores

log = logging.getLogger(__name__)

_METRICS = ("roc_auc", "average_precision", "mrr", "hits_at_100")


@dataclass(kw_only=True)
class Links(Task):
    """Holds out edges, with as many non-edges as negative examples.

    Args:
        val_share, test_share: The fractions of the edges that are held out.
        top: How many missing edges the stored table lists for each node.
        relation: The relation to predict, in a heterogeneous graph.
    """

    val_share: float = 0.05
    test_share: float = 0.1
    top: int = 10
    relation: str | None = None

    def __post_init__(self) -> None:
        checks.number("val_share", self.val_share, 0.0001, 0.45)
        checks.number("test_share", self.test_share, 0.0001, 0.45)
        checks.whole("top", self.top, 1, 1000)

    def unused(self) -> dict[str, str]:
        """Each setting that has no effect on this task, with the reason."""
        keys = [f"dataset.{name}" for name in ("splits", "folds", "train_per_class", "train_share", "val_share")]
        return dict.fromkeys(keys, "task=links splits the edges, by task.val_share and task.test_share")

    def adapt_framework(self, framework: Framework) -> Framework:
        return framework.for_link_prediction()

    def hold_out(self, graph: Graph, splitter: Splitter, seed: int) -> tuple[Graph, list[HeldOut]]:
        if graph.members is not None:
            raise GasserError(
                "task=links ranks pairs in one graph, and this is a set of graphs: use task=classify, regress or "
                "cluster."
            )
        split_edges = partial(hold_out_edges, val_share=self.val_share, test_share=self.test_share, seed=seed)
        train_graph, held_out = hold_out_relation_edges(graph, self.relation, split_edges)
        edges_in_smaller_part = min(held_out.sizes["val"], held_out.sizes["test"]) // 2  # half of the pairs are edges
        if self.metric == "hits_at_100" and edges_in_smaller_part < names.HITS_K:
            raise GasserError(
                f"metric={self.metric} needs {names.HITS_K} held-out edges in each part: raise task.val_share and "
                "task.test_share, or use metric=mrr."
            )
        return train_graph, [held_out]

    def metrics(self, supervision: Supervision) -> Sequence[str]:
        assert isinstance(supervision, PairSupervision)
        return (*_METRICS, *recommendations.METRICS) if supervision.is_bipartite else _METRICS

    def fit(self, encoding: Encoding, supervisions: Sequence[Supervision]) -> list[Fit]:
        """Fits several scorers of pairs, and returns the one that is best on validation."""
        (supervision,) = supervisions
        # A method with a `PairBlock` scores hand-made pair features, such as common neighbours, and not embeddings.
        if find_pair_block(encoding.trained) is None:
            fits = self._product_fits(encoding, supervision)
        else:
            supervision = _with_debiased_validation(supervision, encoding)
            fits = pair_feature_fits(encoding, supervision, self.probe)
        return [max(fits, key=lambda fit: self.validation_score(fit, supervision))]

    def _product_fits(self, encoding: Encoding, supervision: Supervision) -> list[LinkFit]:
        """Three scorers of a pair: the cosine, the dot product, and the probe on the elementwise product."""
        embeddings = encoding.embeddings
        fits = []
        for name in ("cosine", "dot"):
            normalisation = Normalisation.centred(embeddings, unit_rows=name == "cosine")
            scorer = Scorer(normalisation, dot_product_head(embeddings))
            fits.append(_product_fit(encoding, scorer, {"pairs": name}))
        probe_metric = self.metric if self.metric in _METRICS else "roc_auc"
        (probe_fit,) = self.probe.apply(encoding, [supervision], probe_metric)
        fits.append(_product_fit(probe_fit.encoding, probe_fit.scorer, {"pairs": "probe"} | probe_fit.settings))
        return fits

    def validation_score(self, fit: BaseFit, supervision: Supervision) -> float:
        if self.metric not in recommendations.METRICS:
            return super().validation_score(fit, supervision)
        assert isinstance(fit, LinkFit)
        val = LabelledPairs.from_validation(supervision)
        return recommendation_scores(fit.ranker, fit.graph, val.edges)[self.metric]

    def score(self, fit: BaseFit, held_out: HeldOut) -> dict[str, Any]:
        """The fit's metrics. Recommendations exclude the training edges and, for the test, the validation edges."""
        assert isinstance(fit, LinkFit) and isinstance(held_out.supervision, PairSupervision)
        val = LabelledPairs.from_validation(held_out.supervision)
        test = LabelledPairs.from_test(held_out)
        val_metrics = compute_metrics(_METRICS, fit.scores_of(val.pairs).cpu(), val.labels.cpu())
        test_metrics = compute_metrics(_METRICS, fit.scores_of(test.pairs).cpu(), test.labels.cpu())
        if held_out.supervision.is_bipartite:
            val_metrics |= _recommendation_metrics(fit, val.edges, excluded=fit.graph)
            no_edges = fit.graph.edges.new_zeros(0)
            with_val_edges = fit.graph.edited(removed=no_edges, added=val.edges.T.to(fit.graph.device))
            test_metrics |= _recommendation_metrics(fit, test.edges, excluded=with_val_edges)
        row = {f"val_{name}": value for name, value in val_metrics.items()}
        row |= {f"test_{name}": value for name, value in test_metrics.items()}
        return row | {"sizes": held_out.sizes, "index": held_out.index}

    def details(self, fits: Sequence[BaseFit], graph: Graph, held_out: Sequence[HeldOut]) -> dict[str, Any]:
        importance = fits[0].importance
        if not importance:
            return {"mrr_non_edges": names.MRR_NON_EDGES}
        log.info("What mattered most on validation: %s.", ", ".join(list(importance)[:3]))
        return {"mrr_non_edges": names.MRR_NON_EDGES, "importance": importance}

    def predictor(self, fit: Fit, graph: Graph, held_out: HeldOut | None) -> Predictor:
        is_bipartite = bipartite_sides(graph) is not None
        return LinkPredictor("links", fit.scorer, top=self.top, two_kinds=is_bipartite, importance=fit.importance)

    def table(
        self, predictor: BasePredictor, fits: Sequence[BaseFit], graph: Graph, held_out: Sequence[HeldOut]
    ) -> Columns:
        """Lists the likeliest missing edges of the full graph, with the held-out edges put back."""
        (split,) = held_out
        encoding = fits[0].encoding
        assert isinstance(predictor, LinkPredictor) and isinstance(split, HeldEdges)
        assert encoding.trained is not None and encoding.trainer is not None
        full_graph = with_sides(split.full_graph.without_labels(), is_bipartite=predictor.two_kinds)
        full_graph = full_graph.to(encoding.embeddings.device)
        embed = partial(encoding.trained.embed_graph, full_graph, encoding.trainer.cache)
        ranker = ranker_for(predictor.scorer, encoding.trained, full_graph, embed)
        return missing_links(ranker, full_graph, self.top)


def _with_debiased_validation(supervision: Supervision, encoding: Encoding) -> Supervision:
    """Rebalances the validation pairs, so that an isolated endpoint does not mark a pair as an edge.

    Holding out a node's only edge isolates it. Pair features include degrees, so validation would reward that shortcut.
    """
    assert encoding.graph is not None
    rng = numpy_stream(encoding.seed, "giveaways")  # the stream's name is arbitrary, but changing it changes the draws
    val = debias_isolated_nodes(LabelledPairs.from_validation(supervision), encoding.graph, rng)
    return val.as_validation_of(supervision)


def _recommendation_metrics(fit: LinkFit, edges: Tensor, excluded: Graph) -> dict[str, float]:
    """The fit's metrics and the popularity baseline's. Neither may recommend an edge of `excluded`."""
    metrics = recommendation_scores(fit.ranker, excluded, edges)
    baseline = recommendation_scores(popularity_ranker(fit.graph), excluded, edges)
    return metrics | {f"popularity_{name}": value for name, value in baseline.items()}


def _product_fit(encoding: Encoding, scorer: Scorer, settings: dict[str, Any]) -> LinkFit:
    return LinkFit(encoding, scorer, settings=settings, ranker=ProductRanker(scorer, encoding.embeddings))
