from dataclasses import dataclass
from typing import Annotated, Literal

import pytest
from msgspec import Meta

from pinbook_shared.errors import InputError
from pinbook_shared.run import Neutral
from pinbook_shared.run.settings import build_settings, changes_that_matter


@dataclass(frozen=True)
class Settings:
    steps: Annotated[int, Meta(gt=0)] = 10
    learning_rate: float = 0.1
    shuffle: bool = False
    model: Literal["small", "large"] = "small"
    limit: int | None = 5
    column: Annotated[str | None, Neutral] = None


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("steps", "2000", 2000),
        ("steps", "10_000", 10_000),
        ("steps", "1e3", 1000),
        ("learning_rate", "2e-5", 2e-5),
        ("learning_rate", ".5", 0.5),
        ("shuffle", "True", True),
        ("shuffle", "false", False),
        ("limit", "null", None),
        ("column", "评论", "评论"),
        ("column", "2", "2"),
        ("column", "null", None),
    ],
)
def test_text_becomes_the_type_of_its_setting(name, text, value):
    converted = getattr(build_settings(Settings, {name: text}), name)
    assert (converted, type(converted)) == (value, type(value))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("steps", "0", ">= 1"),
        ("steps", "1.5", "Expected `int`"),
        ("learning_rate", "nan", "finite"),
        ("shuffle", "maybe", "Expected `bool`"),
        ("model", "larg", "Did you mean 'large'"),
        ("learning-rate", "1", "Did you mean 'learning_rate'"),
    ],
)
def test_a_bad_setting_is_named(name, text, cause):
    with pytest.raises(InputError, match=name) as error:
        build_settings(Settings, {name: text})
    assert cause in str(error.value)


def test_neutral_settings_are_no_change():
    assert changes_that_matter(Settings(steps=11, column="x"), Settings()) == ["steps"]
