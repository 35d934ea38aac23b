import torch
from torch.nn.functional import cross_entropy

from gasser.evaluation.supervision import Supervision
from gasser.frameworks.base import network_of
from gasser.probes.adam import Adam
from gasser.probes.base import Encoding
from gasser.probes.finetune import Finetune
from gasser.support.runtime import CPU
from gasser.support.seeds import torch_stream
from gasser.tasks.classify import Classify
from tests.helpers import augmentation, framework, generator, run_job


def test_the_adam_probe_is_the_plain_loop_stopped_at_its_best_validation_step():
    labels = torch.arange(120) % 3
    rows = torch.eye(3, 10)[labels] + torch.randn(120, 10, generator=generator())
    layer = torch.nn.Linear(10, 3)
    torch.nn.init.xavier_uniform_(layer.weight, generator=torch_stream(0, "probe", CPU))
    torch.nn.init.zeros_(layer.bias)
    optimizer, predictions = torch.optim.Adam(layer.parameters(), 0.01, weight_decay=1e-4), []
    for _ in range(200):
        optimizer.zero_grad()
        cross_entropy(layer(rows[:40]), labels[:40]).backward()
        optimizer.step()
        predictions.append(layer(rows).argmax(1))
    best = int((torch.stack(predictions) == labels)[:, 40:].sum(1).argmax())

    given = Supervision(torch.arange(40), labels[:40], torch.arange(40, 120), labels[40:], 3)
    (fit,) = Adam(steps=200).apply(Encoding(rows), [given], None)
    assert 1 < fit.settings["step"] == best + 1 < 200 and torch.equal(fit.scorer(rows).argmax(1), predictions[best])


def test_finetuning_trains_the_encoder_and_stores_that_one():
    frozen, tuned = (
        run_job(framework("cca_ssg"), augmentation("random"), task=Classify(**more))
        for more in ({}, {"probe": Finetune(epochs=5, lr=0.01)})
    )
    before, after = (
        network_of(each.trained.extractor).state_dict()["network.dense.0.weight"] for each in (frozen, tuned)
    )
    assert 0 < (before - after).abs().max() <= 0.06 and not torch.equal(frozen.embeddings, tuned.embeddings)
    assert tuned.summary["curve"] == frozen.summary["curve"]
