"""Tables with categories, dates, units, empty cells and IDs."""

import json
import shutil
from datetime import date, timedelta

import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import paddle_liveplot
from paddle_liveplot import load_data
from paddle_liveplot.data import show
from paddle_liveplot.table import choosing
from paddle_liveplot.table.encoding import Term

HEADER = "编号,城市,面积,日期,电梯,价格"
CITIES = {"北京": 90, "上海": 60, "成都": 0}


@pytest.fixture
def flats():
    """The price is 3 a square metre, 0.1 a day, 20 for a lift, 30 on Sundays, and the city's."""
    random, rows = np.random.default_rng(0), []
    for number in range(400):
        city, area = random.choice(list(CITIES)), random.integers(30, 200)
        days, lift = int(random.integers(700)), random.random() < 0.5
        day = date(2022, 1, 1) + timedelta(days)
        price = CITIES[city] + 3 * area + 0.1 * days + 20 * lift + 30 * (day.weekday() == 6)
        written = f"{day.year}年{day.month}月{day.day}日"
        rows.append([number, city, f"{area}㎡", written, lift, f"{price + random.normal():.1f}万"])
    rows[0][-1], rows[1][-1] = "", "面议"
    return rows


def test_a_raw_table_trains_and_is_told_in_its_own_words(
    train, write_table, flats, tmp_path, capsys
):
    record = train(write_table("a.csv", HEADER, flats), steps=50)
    told = " ".join(capsys.readouterr().err.split())
    for words in (
        "编号 left out: an ID",
        "城市 3 categories, one-hot",
        "日期 date, as days, and its weekday",
        "电梯 boolean",
        "Rows without a target, left out: 2, such as '面议'",
        "per m2",
    ):
        assert words in told
    assert record.metrics["test_rmse"] < 1.3
    assert record.metrics["validation_r2"] > 0.999

    line = json.loads((tmp_path / "run/model/coefficients.json").read_text())
    area, day, lift, city, weekday = line["terms"]
    assert [x["per_unit"] for x in (area, day, lift)] == pytest.approx([3, 0.1, 20], rel=0.02)
    assert city["effects"] == pytest.approx({"北京": 40, "上海": 10, "成都": -50}, abs=1)

    rows = [("上海", 100, "2024-01-07", "TRUE"), ("西安", "", "2024/1/7", "TRUE")]
    path = write_table("new.csv", "城市,面积,日期,电梯", rows)
    known, unseen = (row["value"] for row in paddle_liveplot.predict(tmp_path / "run", path))
    both = (
        line["intercept"]
        + 19729 * day["per_unit"]
        + lift["per_unit"]
        + weekday["effects"]["Sunday"]
    )
    assert known == pytest.approx(both + 100 * area["per_unit"] + city["effects"]["上海"])
    assert unseen == pytest.approx(both + area["if_empty"] * area["per_unit"])
    assert "'城市' has categories that training never saw" in capsys.readouterr().err

    scored = paddle_liveplot.evaluate(tmp_path / "run", tmp_path / "a.csv")
    assert scored["test_rmse"] == pytest.approx(record.metrics["test_rmse"])


def test_a_test_row_is_shown_with_its_place(write_table, flats):
    data = load_data(write_table("a.csv", HEADER, flats))
    place = data.test.places[0]
    assert show(data, 0).startswith(f"row {place + 1}: 城市={flats[place][1]}, 面积=")


def test_the_test_rows_shape_no_feature(write_table):
    rows = [(f"c{n // 2}", "" if n % 7 == 0 else n**2, n) for n in range(60)]
    data = load_data(write_table("a.csv", "c,x,y", rows))
    trained = [rows[place] for place in data.train.places]
    number, category, *_ = data.columns.terms
    assert number.median == np.median([x for _, x, _ in trained if x != ""])
    assert len(category.levels) == len({c for c, _, _ in trained}) < 30


@pytest.mark.parametrize(
    ("rows", "numbers", "levels", "most_one_hot"),
    [(12, 2, 3, 400), (40, 90, 4, 400), (600, 3, 150, 400), (600, 3, 150, 10)],
    ids=["tiny", "wide", "many levels", "as effects"],
)
def test_with_a_penalty_it_is_scikit_learns_ridge(
    train, write_table, tmp_path, monkeypatch, rows, numbers, levels, most_one_hot
):
    monkeypatch.setattr(choosing, "MAX_ONE_HOT_FEATURES", most_one_hot)
    random = np.random.default_rng(0)
    plain, codes = random.standard_t(3, (rows, numbers)), random.integers(levels, size=(rows, 2))
    target = plain[:, 0] + random.normal(size=levels)[codes].sum(axis=1) + random.normal(size=rows)
    plain[5, 1] = np.nan
    cells = [[*x, f"a{a}", f"b{b}", y] for x, (a, b), y in zip(plain, codes, target, strict=True)]
    path = write_table("a.csv", "", cells)
    train(path, steps=5, penalty=2)
    ours = [row["value"] for row in paddle_liveplot.predict(tmp_path / "run", path)]

    features = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), slice(numbers)),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), slice(numbers, None)),
    )
    table, trained = np.c_[plain, codes], load_data(path).train.places
    peer = make_pipeline(features, Ridge(2)).fit(table[trained], target[trained])
    assert ours == pytest.approx(peer.predict(table), abs=2e-3)


@pytest.mark.parametrize("header", ["kind,y", ""])
def test_categories_alone_are_enough(train, write_table, tmp_path, header):
    train(
        write_table("a.csv", header, [("ab"[n % 2], 9 * (n % 2) + n / 100) for n in range(40)]),
        steps=5,
    )
    path = write_table("new.csv", header.removesuffix(",y"), ["a", "b", "c"])
    found = [row["value"] for row in paddle_liveplot.predict(tmp_path / "run", path)]
    assert found == pytest.approx([0.2, 9.2, 4.7], abs=0.4)


def test_the_search_fits_ridges_line_whether_levels_are_counted_in_pairs_or_not():
    random = np.random.default_rng(0)
    cells = np.column_stack([random.integers(n, size=300) for n in (3, 150, 5, *[200] * 8)]) + 0.0
    one_hots = [Term.fit(cells, n, "category").one_hot(cells) for n in range(cells.shape[1])]
    numbers, target, fitted = random.normal(size=(300, 2)), random.random(300), np.arange(300) > 40
    search = choosing.Ridge(numbers, one_hots, target, fitted)
    search.use(chosen := [2, 0, 1, 4, 9])
    assert set(search.is_paired) == {True, False}
    features = np.hstack([numbers, *(one_hots[n].toarray() for n in chosen)])
    expected = Ridge(2).fit(features[fitted], target[fitted]).predict(features)
    np.testing.assert_allclose(search.predict(2, 2, tolerance=1e-10), expected, atol=1e-7)


def test_validation_raises_the_penalty_on_noise(write_table):
    random = np.random.default_rng(0)
    x, codes = random.normal(size=900), random.integers(300, size=900)
    rows = zip(x, (f"c{code}" for code in codes), x + random.normal(size=900), strict=True)
    assert load_data(write_table("a.csv", "x,c,y", rows)).choice.on_categories > 3


def test_a_long_table_is_fitted_in_blocks_to_the_same_line(train, write_table, flats, monkeypatch):
    path = write_table("a.csv", HEADER, flats)
    whole = train(path, "whole", steps=5)
    monkeypatch.setattr("paddle_liveplot.scaling.BLOCK_CELLS", 100)
    monkeypatch.setattr("paddle_liveplot.training.MOST_ROWS_DRAWN", 50)
    in_blocks = train(path, "blocks", steps=5)
    assert in_blocks.metrics == pytest.approx(whole.metrics, rel=1e-3)
    assert in_blocks.data == whole.data


def test_a_run_that_took_an_id_for_a_feature_resumes_with_it(train, write_table, sales, tmp_path):
    rows, settings = np.c_[np.arange(100), sales], {"steps": 20, "checkpoint_every": 10}
    path = write_table("a.csv", "n,area,rooms,price", rows)
    unbroken = train(path, **settings)
    shutil.rmtree(tmp_path / "run/model")
    record = json.loads((tmp_path / "run/run.json").read_text())
    del record["data"]["rows_without_target"]
    (tmp_path / "run/run.json").write_text(json.dumps(record))

    write_table("a.csv", "id,area,rooms,price", rows)
    resumed = train(path, resume=True, **settings)
    assert resumed.metrics == unbroken.metrics != train(path, "fresh", **settings).metrics
