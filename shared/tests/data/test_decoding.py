import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pinbook_shared.data import iter_texts, read_labelled_text, read_numeric_table
from pinbook_shared.data.texts import clean
from pinbook_shared.errors import InputError

FRENCH = "Le service était génial et l’équipe très aimable.\nJe suis déçu par la qualité du café.\n"
TURKISH = (
    "Ürün çok güzel, hızlı kargo için teşekkürler.\nBeğenmedim, ışığı kötü olduğu için iade.\n"
)
CHINESE = "这部电影很好看，我很喜欢\n剧情太差了，浪费时间\n"
RUSSIAN = "очень хороший фильм\nмне совсем не понравилось\n"
ASCII = "plain ASCII\n" * 30_000


def lines(write, content, encoding=None):
    return list(iter_texts(write("a.txt", content), encoding=encoding))


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        *[(encoding, "很好看") for encoding in ("utf-8", "utf-8-sig", "utf-16", "gbk")],
        ("gbk", "好"),
        ("gbk", "温度(℃)"),
        ("gbk", "要wifi没wifi\n" + CHINESE),
        ("gbk", "男\n女\n目前很好"),
        ("gbk", "面积\n" + "12.5\n" * 5000),
        *[(encoding, ASCII + "最后一行") for encoding in ("utf-8", "gbk")],
        ("utf-8", "one long line " * 30_000 + "很好看"),
        ("cp1252", ASCII + FRENCH),
        ("cp1254", TURKISH),
        ("cp1251", RUSSIAN),
        ("big5", "這部電影很好看，我很喜歡。演員的表現非常精彩，故事也很感人，值得推薦給大家。"),
        ("euc-jp", "この映画はとても面白かったです。また見たいと思います。"),
        ("utf-16-le", "no byte order mark"),
        ("utf-8", 'BMI <meta charset="gbk"> ~{ab~} +AGE- \x08 é'),
    ],
    ids=lambda value: ascii(value[:12]),
)
def test_the_encoding_is_found(write, encoding, text):
    assert lines(write, text.encode(encoding)) == text.strip().split("\n")


@settings(
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=4))
def test_valid_utf8_is_read_as_that_however_short(write, text):
    assert lines(write, text.encode()) == [clean(text)]


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "Größe in m²"),
        ("cp1254", "değer"),
        ("big5", "這部電影很好看，我很喜歡"),
        ("gbk", "a cliché, déjà vu – in a fête"),
        (
            "gbk",
            "This was the best film that I have seen, and the acting is wonderful. " * 9 + ",正面",
        ),
        ("gbk", "one long line " * 30_000 + "很好看"),
    ],
    ids=range(6),
)
def test_an_unsure_encoding_asks_for_the_setting(write, encoding, text):
    with pytest.raises(InputError, match=r"a\.txt: .* cannot be told .* --set encoding="):
        lines(write, text.encode(encoding))
    assert lines(write, text.encode(encoding), encoding) == [text]


@pytest.mark.parametrize("setting", [False, True])
@pytest.mark.parametrize("counts", [(200, 1), (1, 20_000)])
@pytest.mark.parametrize(
    ("text", "encoding"),
    [(FRENCH, "cp1252"), (CHINESE, "gbk"), (RUSSIAN, "cp1251")],
    ids=["French", "Chinese", "Russian"],
)
def test_a_mixed_file_is_never_garbled(write, text, encoding, counts, setting):
    pieces = [text.encode() * counts[0], ASCII.encode(), text.encode(encoding) * counts[1]]
    for content in (b"".join(pieces), b"".join(pieces[::-1])):
        with pytest.raises(InputError, match="mixes encodings"):
            lines(write, content, encoding if setting else None)


@pytest.mark.parametrize("line", ["café", "25 °C", "À bientôt", "好"])
def test_one_short_utf8_line_in_a_latin_file_is_not_garbled(write, line):
    with pytest.raises(InputError, match="mixes encodings"):
        lines(write, (FRENCH * 100).encode("cp1252") + line.encode())


@pytest.mark.parametrize(
    "line", ["这部电影很好看，我很喜欢".encode()[:-1], "a très good café".encode() + b" \x96 go"]
)
def test_one_stray_byte_does_not_garble_its_line(write, line):
    with pytest.raises(InputError, match="damaged or mixes encodings"):
        lines(write, line)


@pytest.mark.parametrize("saved_as", ["utf-8", "utf-16"])
@pytest.mark.parametrize(("text", "setting"), [("à 25°C", "cp1254"), ("很好看", "gbk")])
def test_the_setting_of_a_run_does_not_garble_its_later_unicode(write, saved_as, text, setting):
    assert lines(write, text.encode(saved_as), setting) == [text]


@pytest.mark.parametrize(
    ("setting", "cause"),
    [("gkb", "unknown"), ("hex", "unknown"), ("utf-8", "a.txt: it is damaged")],
)
def test_a_wrong_setting_is_named(write, setting, cause):
    with pytest.raises(InputError, match=cause):
        lines(write, CHINESE.encode("gbk"), setting)


def test_tables_take_the_setting(write):
    path = write("a.csv", "değer,b\n1,2\n", "cp1254")
    assert read_numeric_table(path, encoding="cp1254").columns == ["değer", "b"]


def test_the_short_files_of_a_folder_are_judged_together(write, tmp_path):
    texts = ["目前", "一般", "很好", "非常喜欢这部电影", "太差", "质量不行，退货了"]
    for number, text in enumerate(texts):
        write(f"set/{number % 2}/{number}.txt", text, "gbk")
    data = read_labelled_text(tmp_path / "set")
    assert sorted(data.train.texts + data.test.texts) == sorted(texts)
