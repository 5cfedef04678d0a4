import os

import pytest
from hypothesis import settings

import trax_sentiment
from trax_sentiment.sample import generate_reviews, write_table

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")
# Hypothesis keeps caches in the current folder, which is read-only in the image.
os.environ.setdefault("HYPOTHESIS_STORAGE_DIRECTORY", os.devnull)


@pytest.fixture(scope="session")
def reviews():
    return generate_reviews(500)


@pytest.fixture(scope="session")
def table(tmp_path_factory, reviews):
    return write_table(tmp_path_factory.mktemp("data") / "reviews.csv", reviews)


@pytest.fixture(scope="session", params=["mean", "ngrams"])
def finished(request, tmp_path_factory, table):
    """The folder of a finished run of each model."""
    folder = tmp_path_factory.mktemp("runs") / request.param
    trax_sentiment.run(trax_sentiment.Settings(model=request.param), folder, data=table)
    return folder
