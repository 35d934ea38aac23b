import pytest

from gasser.reports import job_details, point_figures


@pytest.fixture
def job_figures():
    """A test that asks for this gets the jobs' loss curves and embeddings in its reports."""


@pytest.fixture(autouse=True)
def _without_job_figures(request, monkeypatch):
    """Every report would draw them, which takes most of its time."""
    if "job_figures" not in request.fixturenames:
        monkeypatch.setattr(job_details, "loss_figure", lambda jobs: [])
        monkeypatch.setattr(point_figures, "embedding_figures", lambda folders: [])
