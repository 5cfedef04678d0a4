"""Rows that sum up a table, known by their label and their numbers. One would ruin a fit."""

import re

import numpy as np

from ..errors import InputError

SURE_LABEL = re.compile(
    r"(grand|sub-?)(totals?|average)|summe|gesamt|mittelwert"
    r"|\w{0,8}([合总小]计|总和|汇总)|(平?均|最[大小])值|平均[数分]|最[高低]分|中位数|标准差"
)
# These are also grades, names and brands. So they count only once in a table, with such numbers.
STATISTICS = {
    **dict.fromkeys(("total", "totals", "sum"), "sum"),
    **dict.fromkeys(("mean", "average", "avg", "平均"), "mean"),
    **dict.fromkeys(("max", "maximum", "最大", "最高"), "largest"),
    **dict.fromkeys(("min", "minimum", "最小", "最低"), "smallest"),
    **dict.fromkeys(("median", "std", "stdev", "variance", "count"), "other"),
}
ROUNDING = 1e-3
"""A file holds numbers as the sheet showed them."""
NEAR_THE_MEAN = 0.05
"""As a share of the column's range."""


class Totals:
    """Follows a table a block of rows at a time, and raises InputError for a row of totals."""

    def __init__(self, source: str, columns: int) -> None:
        self._source = source
        self._count = 0
        self._sums = np.zeros(columns)
        self._largest, self._smallest = np.full(columns, -np.inf), np.full(columns, np.inf)
        # Each word's row, by its number and values, or None once a second row has the word.
        self._suspects: dict[str, tuple[int, np.ndarray] | None] = {}
        self._sum_row: int | None = None

    def check_labels(self, numbers: list[int], labels: list[str]) -> dict[int, str]:
        """The block's rows whose label is the name of a statistic, by position."""
        words = ["".join(label.casefold().split()).rstrip(":：.") for label in labels]
        if sure := next(filter(SURE_LABEL.fullmatch, words), None):
            raise self._error(numbers[words.index(sure)])
        return {row: word for row, word in enumerate(words) if word in STATISTICS}

    @np.errstate(over="ignore", invalid="ignore")
    def add(self, numbers: list[int], values: np.ndarray, words: dict[int, str]) -> None:
        for row, word in words.items():
            is_new = word not in self._suspects
            self._suspects[word] = (numbers[row], values[row].copy()) if is_new else None
            if is_new and STATISTICS[word] == "sum" and self._sums_up(values[: row + 1]):
                raise self._error(numbers[row])
        self._sum_row = numbers[-1] if self._sums_up(values) else None
        self._count += len(values)
        self._sums += values.sum(axis=0)
        self._largest = np.maximum(self._largest, values.max(axis=0))
        self._smallest = np.minimum(self._smallest, values.min(axis=0))

    @np.errstate(over="ignore", invalid="ignore")
    def finish(self) -> None:
        for word, suspect in self._suspects.items():
            if suspect and self._count > 1 and self._agrees(STATISTICS[word], suspect[1]):
                raise self._error(suspect[0], f" If it is data, rename {word!r}.")
        if self._sum_row:
            raise self._error(self._sum_row)

    def _sums_up(self, values: np.ndarray) -> bool:
        """Whether most of the last row is the sum of all above, and far larger than any."""
        above, last = values[:-1], values[-1]
        largest = np.maximum(self._largest, -self._smallest)
        largest = np.maximum(largest, abs(above).max(axis=0, initial=0))
        is_sum = np.isclose(last, self._sums + above.sum(axis=0), ROUNDING, 0)
        return bool((is_sum & (abs(last) > 2 * largest)).mean() > 0.5)

    def _agrees(self, statistic: str, row: np.ndarray) -> bool:
        spread = self._largest - self._smallest
        agrees = {
            "sum": (row == self._largest) | np.isclose(2 * row, self._sums, ROUNDING, 0),
            "mean": abs(row - self._sums / self._count) <= NEAR_THE_MEAN * spread,
            "largest": np.isclose(row, self._largest, ROUNDING, 0),
            "smallest": np.isclose(row, self._smallest, ROUNDING, 0),
        }
        return statistic == "other" or bool(agrees[statistic].mean() > 0.5)

    def _error(self, number: int, advice: str = "") -> InputError:
        return InputError(
            f"{self._source}, row {number}: this is a row of totals. Delete it.{advice}"
        )
