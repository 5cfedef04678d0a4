import pytest

from pinbook_shared.data import iter_numeric_table, numeric, read_numeric_table
from pinbook_shared.data.delimited import find_dialect
from pinbook_shared.data.text_file import TextFile
from pinbook_shared.errors import InputError

NAMES = ["面积", "price"]
VALUES = [[50.5, 1200.0], [-0.25, 1234567.5], [3.0, 4.0]]


@pytest.mark.parametrize("suffix", ["csv", "tsv.gz", "jsonl", "json", "xlsx", "parquet"])
def test_every_format(write_table, suffix):
    table = read_numeric_table(write_table(f"a.{suffix}", [NAMES, *VALUES]))
    assert (table.columns, table.named, table.values.tolist()) == (NAMES, True, VALUES)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "gb18030"])
@pytest.mark.parametrize(
    "content",
    [
        "面积;price\r\n50,5;1200\r\n-0,25;1234567,5\r\n3;4\r\n;\r\n",
        "面积;price\n50,5;1.200\n-0,25;1.234.567,5\n3;4",
        "面积\tprice\n50,5\t1\xa0200\n−0,25\t1 234 567,5\n3\t4",
        '面积,price\n"50,5",1200\n"-0,25","1234567,5"\n3,4',
        '面积,price\n50.5,"1,200"\n-.25,"1,234,567.5"\n３,4e0',
        "面积, price ,\n50.5, 1200,\n\n-0.25, 1234567.5,\n3, 4,",
        "Sales 2024,\nExported by,me\n\n面积,price\n50.5,1200\n-0.25,1234567.5\n3,4",
        ",面积,price\n0,50.5,1200\n1,-0.25,1234567.5\n2,3,4",
        "# 面积 price\n5.05e+01 1.2e+03\n-0.25 1234567.5\n3 4\n",
        "# 面积,price\n50.5,1200\n-0.25,1234567.5\n3,4\n",
        "# run 12 of 40\n# 面积, price\n50.5 1200\n-0.25 1234567.5\n3 4\n",
        '"面积" "price"\n"1" 50.5 1200\n"2" -0.25 1234567.5\n"3" 3 4\n',
        "面积\tprice\nx\t50.5\t1200\ny\t-0.25\t1234567.5\nz\t3\t4\n",
        ",Unnamed: 0.1,Unnamed: 0,面积,price\n0,7,7,50.5,1200\n1,4,4,-0.25,1234567.5\n2,9,9,3,4",
        "level_0,index,面积,price\n0,7,50.5,1200\n1,4,-0.25,1234567.5\n2,9,3,4",
        "面积,price,,\n50.5,1200,,checked\n-0.25,1234567.5,,\n3,4,,\n,,,7",
        "面积  price\n 50.5   1200\n-0.25\t 1234567.5\n 3 4 ",
    ],
    ids=range(17),
)
def test_tables_as_people_save_them(write, content, encoding):
    named = encoding if content.startswith("#") else None  # "# 面积" could be Korean.
    table = read_numeric_table(write("a.csv", content, encoding), encoding=named)
    assert (table.columns, table.values.tolist()) == (NAMES, VALUES)


@pytest.mark.parametrize(
    "content",
    [
        " 50.5   1200.\n-0.25   1234567.5\n 3  4\n",
        "50,5 1200\n-0,25 1234567,5\n3 4\n",
        "50,5;1200\n-0,25;1234567,5\n3;4\n",
        "# made by hand\n50.5 1200\n-0.25 1234567.5\n3 4\n",
        "Housing\n50.5, 1200,\n-0.25, 1234567.5,\n3, 4,\n",
    ],
)
def test_columns_without_a_header_go_by_number(write, content):
    table = read_numeric_table(write("housing.data", content))
    assert (table.columns, table.named, table.values.tolist()) == (["1", "2"], False, VALUES)


def test_a_header_of_column_numbers_is_not_data(write):
    table = read_numeric_table(write("a.csv", "0,1,2,3\n0,1,2,3\n5,6,7,8\n"))
    assert (table.named, table.values.tolist()) == (True, [[0, 1, 2, 3], [5, 6, 7, 8]])


def test_columns_that_are_not_asked_for_may_hold_anything(write):
    path = write("a.csv", "city,Price,notes,面积\n北京,1200,,50.5\n上海,4,n/a,3\n")
    assert read_numeric_table(path, columns=NAMES).values.tolist() == [[50.5, 1200], [3, 4]]
    assert read_numeric_table(path, ignore=["CITY", "notes"]).columns == ["Price", "面积"]
    with pytest.raises(InputError, match=r"row 2, column 'city'.*--set ignore=city,notes$"):
        read_numeric_table(path)
    with pytest.raises(InputError, match="no column 'area'"):
        read_numeric_table(path, columns=["area"])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a,b\n1,2\n\n3,\n", "row 4, column 'b': the cell is empty"),
        ("a,b\n1,x\n2,3\nnan,4\n", "row 2, column 'b': 'x' is not a number; row 4, column 'a'"),
        ("a,b\n1,2\n2024_01,3\n", "'2024_01' is not a number"),
        ("a,b\n1,2\n1e999,3\n", "'1e999' is too large"),
        ("a,b\nm,kg\n1,2\n", "row 2, column 'a': 'm' is not a number"),
        ("a,b\n?,?\n1,2\n", "row 2, column 'a'"),
        ("?,2\n3,4\n5,6\n", "row 1, column '1'"),
        ("a;b\n1,5;2\n2.5;3\n", "row 3, column 'a': '2.5' does not fit the decimal mark ','"),
        ('a,b\n"1,234",2\n', "row 2, column 'a': '1,234' could be 1234 or 1.234"),
        ("a;b\n1.234;2\n", "'1.234' could be 1.234 or 1234"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", "row 2: expected 2 cells and found 4"),
        ("1 2 3\n4 5\n6 7 8\n", "row 2: expected 3 cells and found 2"),
        ("4 5\n1 2 3\n6 7 8\n", "row 1: expected 3 cells and found 2"),
        ("a\tb\n5\t1\t2\n9\t3\t4\n", "row 2: expected 2 cells and found 3"),
        ("a,,b\n1,2,3\n", "column 2 has no name"),
        ("a,a,b\n1,2,3\n", "2 columns are called 'a'"),
        (",a,b\nx,1,2\n合计,1,2\n", "row 3: this is a row of totals"),
        (",a,b\nx,1,2\n,Summe,2\n", "row 3, column 'a': 'Summe' is not a number"),
        (",a,b\nx,1,2\n合  计,1,2\n", "row 3: this is a row of totals"),
        (",a,b\nx,1,2\n本月汇总：,1,2\n", "row 3: this is a row of totals"),
        ("a,b,c\n2,3.01,7\n3,4,8\n4,5,9\n9,12.0,8\n", "row 5: this is a row of totals"),
        ("0,1,2\n3,4,5\n", "could be a header or data"),
        ("a,b\n", "no row of numbers"),
        ("", "empty"),
    ],
)
def test_bad_tables_are_refused_with_the_place_and_the_cause(write, content, cause):
    with pytest.raises(InputError, match=cause):
        read_numeric_table(write("a.csv", content))


def test_a_workbook_cell_is_named_by_the_row_that_excel_shows(write_workbook):
    rows = [["Prices"], NAMES, [1, 2], [3, "none"]]
    with pytest.raises(InputError, match="sheet 'Data', row 7, column 'price': 'none'"):
        read_numeric_table(write_workbook("a.xlsx", {"Data": rows}, corner=(3, 2)))


def test_a_late_decimal_comma_holds_for_earlier_blocks(write, monkeypatch):
    monkeypatch.setattr(numeric, "BLOCK_CELLS", 4)
    path = write("a.csv", "a;b\n" + "1.500;2\n" * 4 + "0,5;2\n")
    blocks = [block.values[:, 0].tolist() for block in iter_numeric_table(path)]
    assert blocks == [[1500, 1500], [1500, 1500], [0.5]]
    monkeypatch.setattr(numeric, "MAX_CELLS", 4)
    with pytest.raises(InputError, match="past the limit"):
        read_numeric_table(path)


def test_tabs_and_hyphens_are_not_taken_for_an_encoding(write):
    table = read_numeric_table(write("a.txt", "1\t-2.25\n2\t-1.55"))
    assert table.values.tolist() == [[1, -2.25], [2, -1.55]]


def test_a_sum_is_found_across_blocks_and_growth_is_none(write, monkeypatch):
    monkeypatch.setattr(numeric, "BLOCK_CELLS", 4)
    with pytest.raises(InputError, match="row 6: this is a row of totals"):
        read_numeric_table(write("a.csv", "a,b\n" + "1,2\n" * 4 + "4,8"))
    doubling = "".join(f"{n},{n},0\n" for n in (1, 1, 2, 4, 8, 16))
    assert len(read_numeric_table(write("b.csv", doubling)).values) == 6


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("2022,2023,2024\n5,6,7\n", ["2022", "2023", "2024"]),
        ("广告费,2025\n5,6\n", ["广告费", "2025"]),
        ("2020,2021\n2021,2022\n", ["1", "2"]),
        ("2000,1950\n5,6\n", ["1", "2"]),
        ("2020,7\n2021,6\n", ["1", "2"]),
    ],
)
def test_years_are_names_only_where_they_are_no_data(write, content, names):
    assert read_numeric_table(write("a.csv", content)).columns == names


@pytest.mark.parametrize("name", ["index", "#", "# of rooms"])
def test_a_name_that_only_resembles_an_index_or_a_comment_stays(write, name):
    table = read_numeric_table(write("a.csv", f"{name},price\n3,1\n5,2\n3,7\n"))
    assert (table.columns, table.values[:, 0].tolist()) == ([name, "price"], [3, 5, 3])


def test_an_index_of_prices_is_a_feature(write):
    table = read_numeric_table(write("a.csv", "index,price\n3012,1\n2990,2\n3104,7\n"))
    assert table.columns == ["index", "price"]


def test_a_header_with_a_comment_mark_keeps_its_quoted_names(write):
    table = read_numeric_table(write("a.csv", '# rooms,"area, m2",price\n3,50,9\n'))
    assert table.columns == ["rooms", "area, m2", "price"]


def test_cells_may_be_in_single_quotes(write):
    table = read_numeric_table(write("a.csv", "rooms;'area; it''s m2';price\n3;50;9\n4;60;8\n"))
    assert table.columns == ["rooms", "area; it's m2", "price"]


def test_an_apostrophe_that_opens_a_cell_is_no_quotation_mark(write):
    file = write("a.csv", "Well, 'tis fine\nno\nyes\n")
    assert find_dialect(TextFile(file, "utf-8"), ",").quote == '"'


def test_a_name_is_found_with_its_comment_mark(write):
    table = read_numeric_table(write("a.csv", "# a,b\n3,1\n"), columns=["# a"])
    assert table.values.tolist() == [[3]]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "xlsx"])
def test_true_and_false_are_one_and_zero(write_table, suffix):
    path = write_table(f"a.{suffix}", [("lift", "price"), (True, 2.5), (False, 3)])
    assert read_numeric_table(path).values.tolist() == [[1, 2.5], [0, 3]]


def test_each_row_knows_its_place_below_the_header(write, monkeypatch):
    monkeypatch.setattr(numeric, "BLOCK_CELLS", 4)
    table = read_numeric_table(write("a.csv", "Title\na,b\n1,2\n\n3,4\n,\na,b\n5,7\n\n"))
    assert (table.values[:, 0].tolist(), table.places.tolist()) == ([1, 3, 5], [0, 2, 5])


FLATS = [(f"flat {n}", 50 + n * 7 % 30, 100 + n * 11 % 90) for n in range(30)]


def read_flats(write_table, rows, file="a.csv"):
    return read_numeric_table(write_table(file, [("name", "a", "b"), *rows]), ignore=["name"])


@pytest.mark.parametrize(
    ("place", "row"),
    [
        (30, ("Mean", 64.5, 142.5)),
        (30, ("AVERAGE:", 65, 143)),
        (30, ("Max", 79, 188)),
        (30, ("min", 50, 100)),
        (30, ("std", 8.8, 26.1)),
        (30, ("最大值", 79, 188)),
        (30, ("Grand Total", 1, "")),
        (30, ("Toplam", 1935, 4275)),
        (30, ("Total", 1800, 4000)),
        (0, ("Total", 1935, 4275)),
        (9, ("小计", 1, 2)),
    ],
    ids=ascii,
)
def test_a_row_that_sums_up_the_table_is_refused(write_table, monkeypatch, place, row):
    monkeypatch.setattr(numeric, "BLOCK_CELLS", 21)
    with pytest.raises(InputError, match=f"row {place + 2}: this is a row of totals"):
        read_flats(write_table, [*FLATS[:place], row, *FLATS[place:]])


@pytest.mark.parametrize(
    ("size", "row"),
    [(30, ("Total", 1935, 4275)), (2, ("Total", 107, 211)), (4, ("Average", 60.5, 116.5))],
)
def test_a_total_under_each_group_is_refused(write_table, size, row):
    with pytest.raises(InputError, match=f"row {size + 2}: this is a row of totals"):
        read_flats(write_table, [*FLATS[:size], row] * 2)


@pytest.mark.parametrize("file", ["a.jsonl", "a.parquet"])
def test_the_label_of_a_total_is_read_from_an_ignored_field(write_table, file):
    with pytest.raises(InputError, match="row 31: this is a row of totals"):
        read_flats(write_table, [*FLATS, ("Max", 79, 188)], file)


@pytest.mark.parametrize(
    "rows",
    [
        [("Average", 64.4, 140), ("Average", 70, 110)],
        [("Average", 75, 110)],
        [("Average", 64, 143), ("Good", 70, 110)],
        [("Max", 60, 120)],
        [("Max", 90, 200)],
        [("STD", 60, 120), ("DLX", 70, 110)],
        [("Total", 60, 120)],
    ],
)
def test_a_grade_a_name_or_a_brand_is_data(write_table, rows):
    assert read_flats(write_table, FLATS + rows).values[30:].tolist() == [[*r[1:]] for r in rows]
