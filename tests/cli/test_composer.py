"""The quick ways to compose and to sweep, against Hydra's own."""

import pytest
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.errors import HydraException
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from omegaconf import OmegaConf

from gasser.config import composing, overrides
from gasser.config.composer import Composer
from gasser.config.job import Job
from gasser.errors import GasserError
from gasser.jobs.launchers import split_evenly
from gasser.jobs.plan import plan

COMPOSER = Composer()
SETTINGS = [
    "seed=3",
    "seeds=[1,2]",
    "++encoder.hidden=[8,4]",
    "++framework.lr=1e-2",
    "+probe.extra={a:1,b:{c:[2]}}",
    "~dataset.train_per_class",
    "~max_jobs",
    "report={name:'a b'}",
    "output_root=out/${seed}/${probe._target_}",
    "++task.label=${._target_}",
    "seed=null",
    "+seed=1",
    "nothing=1",
    "report={nothing:1}",
]


def plain(config):
    content = OmegaConf.to_container(config)
    del content["hydra"]
    return content


def by_hydra(lines, folders=()):
    config = composing.composed(lines, folders)
    return OmegaConf.to_container(OmegaConf.create(plain(config)), resolve=True), dict(config.hydra.runtime.choices)


def by_composer(lines, composer):
    composed = composer.compose(lines)
    composer.resolve(composed.config, lines)
    return composed.config, composed.choices


def options(group):
    return st.sampled_from([name for name in composing.options(group) if name not in ("file", "pyg")])


@settings(phases=[Phase.generate])  # Hydra is too slow to shrink with
@given(
    st.fixed_dictionaries({}, optional={group: options(group) for group in composing.GROUPS}),
    st.lists(st.sampled_from(SETTINGS), max_size=2, unique=True),
)
def test_it_gives_what_hydra_gives_and_refuses_what_hydra_refuses(choices, changes):
    lines = [*(f"{group}={option}" for group, option in choices.items()), *changes]
    try:
        expected = by_hydra(lines)
    except HydraException:
        with pytest.raises((GasserError, HydraException)):
            by_composer(lines, COMPOSER)
    else:
        assert by_composer(lines, COMPOSER) == expected


def test_a_users_files_may_inherit_name_packages_and_interpolate(tmp_path):
    texts = {
        "framework/base": "_target_: a.B\nlr: 0.1\nwidth: ${encoder.hidden}\nsteps: ['${seed}', 2]",
        "framework/mine": "defaults: [base, _self_]\nlr: 0.2\nname: ${hydra:runtime.choices.dataset}\ntwice: ${.lr}",
        "method/mine": "# @package _global_\ndefaults:\n- override /framework: mine\nencoder: {hidden: '${seed}'}",
    }
    for name, text in texts.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / f"{name}.yaml").write_text(text)
    composer = Composer([tmp_path])
    for seed, dataset in ((5, "cora"), (7, "cora"), (7, "actor")):
        framework = Job.from_overrides(["method=mine", f"seed={seed}", f"dataset={dataset}"], composer).config[
            "framework"
        ]
        assert framework == {"_target_": "a.B", "lr": 0.2, "twice": 0.2, "name": dataset, "width": seed} | {
            "steps": [seed, 2]
        }


def test_one_job_leaves_nothing_behind_for_the_next():
    composer = Composer()
    first = Job.from_overrides(["dataset=cora", "method=grace"], composer)
    Job.from_overrides(["dataset=cora", "method=grace", "encoder.hidden=[3,2]", "schedule=short"], composer)
    Job.from_overrides(["dataset=cora", "method=grace"], composer).config["augmentation"]["drop"] = 0.9
    assert Job.from_overrides(["dataset=cora", "method=grace"], composer) == first


def test_a_sweep_has_hydras_jobs_in_hydras_order():
    lines = ["dataset=cora,actor", "framework.lr=1e-3,1e-2", "seed=range(3)", "encoder.hidden=[4,2],8", "metric='a b'"]
    launch, _ = plan(lines, True, [], ["gasser"])
    (expected,) = BasicSweeper.split_arguments([overrides.parse_override(line) for line in lines], None)
    assert [launch.overrides_of(number) for number in range(launch.num_settings)] == expected


def test_the_papers_whole_grid_is_planned():
    rates = [f"augmentation.{key}=0,0.1,0.2,0.3,0.4" for key in ("drop", "add", "mask")]
    shapes = ["encoder.hidden=128,256,512", "encoder.layers=1,2", "encoder.dropout=0,0.3,0.6"]
    launch, _ = plan(["experiment=grid", "dataset=cora", *rates, *shapes], False, [], ["gasser"])
    assert len({tuple(launch.overrides_of(number)) for number in range(launch.num_settings)}) == 60_750


@given(st.lists(st.integers(), min_size=1), st.integers(1, 50))
def test_tasks_share_the_jobs_evenly_and_in_order(numbers, tasks):
    parts = split_evenly(numbers, min(tasks, len(numbers)))
    assert [number for part in parts for number in part] == numbers
    assert 0 < min(map(len, parts)) >= max(map(len, parts)) - 1
