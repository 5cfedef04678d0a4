import random
from datetime import date, timedelta

import pytest

from pinbook.locks import ResolveError, python_platform
from pinbook.new.dating import Releases, nearest, pythons_of

LINUX = python_platform("amd64", "2.28")


@pytest.mark.parametrize(
    ("day", "pythons"),
    [
        (date(2015, 1, 1), ["3.6"]),
        (date(2018, 9, 1), ["3.6", "3.7"]),
        (date(2020, 6, 1), ["3.7", "3.8", "3.6"]),
        (date(2021, 6, 1), ["3.8", "3.9", "3.7", "3.6"]),
    ],
)
def test_a_python_that_had_wheels_comes_first_and_none_is_from_the_future(day, pythons):
    assert pythons_of(day) == pythons


def test_the_search_finds_the_first_day_that_works_in_either_direction():
    draw, start = random.Random(0), date(2020, 1, 1)
    for _ in range(300):
        step, span, first = (
            timedelta(draw.choice([1, -1])),
            draw.randrange(40),
            draw.randrange(1, 45),
        )
        found = nearest(start, start + span * step, lambda x, n=first: abs(x - start).days >= n)
        assert found == (start + first * step if first <= span else None)


def test_a_pin_without_wheels_for_that_days_python_gets_an_older_one():
    assert Releases(["numpy==1.16.4"], LINUX, None).python_on(date(2021, 6, 1)) == "3.7"


def test_an_index_that_does_not_answer_is_not_blamed_on_the_date(monkeypatch):
    monkeypatch.setenv("UV_DEFAULT_INDEX", "http://127.0.0.1:9/simple")
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    with pytest.raises(ResolveError, match=r"127\.0\.0\.1:9"):
        Releases(["numpy"], LINUX, None).python_on(date(2021, 6, 1))


@pytest.mark.parametrize("requirement", ["polars", "numpy==1.24.0"])
def test_a_release_from_after_the_day_is_named(requirement):
    explanation = Releases(["six", requirement], LINUX, "3.8").explain(date(2020, 6, 1))
    assert explanation.startswith(f"The releases of 2020-06-01 cannot be had for {requirement},")
