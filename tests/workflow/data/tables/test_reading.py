import bz2
import gzip
from datetime import UTC, date, datetime

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cosboost.errors import InputError
from cosboost.workflow.config import ReadOptions
from cosboost.workflow.data.tables import column_names, read_batches, read_table

CLEAN = "site,when,temp\nA,2024-03-13 06:00:00,1.5\nB,2024-03-04 18:30:00,-1200.25\n"
TIMES = [datetime(2024, 3, 13, 6), datetime(2024, 3, 4, 18, 30)]
IN_UTC = [time.replace(tzinfo=UTC) for time in TIMES]
VALUES = {"site": ["A", "B"], "when": TIMES, "temp": [1.5, -1200.25]}
KINDS = {"site": "text", "when": "time", "temp": "number"}


@pytest.fixture
def save(tmp_path):
    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def batched(path, kinds, rows=1, **options):
    return pd.concat(read_batches(path, ReadOptions(**options), kinds=kinds, rows=rows), ignore_index=True)


SPELLINGS = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 1),
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "titles": "Weather\nSource: a station, somewhere\n\n" + CLEAN,
    "titles and crlf": ("Weather\n\n\n" + CLEAN).replace("\n", "\r\n"),
    "quoted title": '"Weather,\nhourly"\n' + CLEAN,
    "leading blank lines": "\ufeff\r\n\r\n" + CLEAN.replace("\n", "\r\n"),
    "padded title": "Weather,,\n,,\n" + CLEAN,
    "comments": "# one, two\n# three\n" + CLEAN,
    "blank rows": CLEAN.replace("\nB", "\n\n,,\n  \nB") + ",\n",
    "spare columns": CLEAN.replace("\n", ",,\n"),
    "padding": CLEAN.replace(",", " , "),
    "thousands": CLEAN.replace("-1200.25", '"-1,200.25"'),
}


@pytest.mark.parametrize("content", SPELLINGS.values(), ids=SPELLINGS)
def test_every_spelling_gives_the_same_values(save, content):
    path = save(content)
    assert read_table(path).to_dict("list") == batched(path, KINDS).to_dict("list") == VALUES
    assert column_names(path) == list(VALUES)


@pytest.mark.parametrize(
    "pattern",
    [
        "%d/%m/%Y %H:%M",
        "%m/%d/%y %I:%M %p",
        "%d.%m.%Y %H:%M",
        "%d-%b-%Y %H:%M",
        "%A, %B %d, %Y %H:%M",
        "%Y-%m-%dT%H:%M",
    ],
)
def test_date_spellings(save, pattern):
    path = save("when\n" + "".join(f'"{time.strftime(pattern)}"\n' for time in TIMES))
    assert read_table(path)["when"].tolist() == TIMES


def test_offsets_become_utc(save):
    assert read_table(save("t\n2024-03-13T08:00:00+02:00\n2024-03-04 13:00-0530\n"))["t"].tolist() == IN_UTC
    assert read_table(save("t\n2024-03-13T06:00Z\n2024-03-04 18:30 UTC\n"))["t"].tolist() == IN_UTC
    with pytest.raises(InputError, match="with and without a time zone"):
        read_table(save("t\n2024-03-13T06:00Z\n2024-03-04 18:30\n"))


def test_awkward_paths_and_names_are_literal(save):
    save("x\n9\n", "it's é 1.csv")
    path = save('"a,b",ret[t-1],温度,A\'); --\n1,2,3,4\n', "it's é [1]*.csv")
    assert read_table(path).iloc[0].to_dict() == {"a,b": 1, "ret[t-1]": 2, "温度": 3, "A'); --": 4}


@pytest.mark.parametrize(("suffix", "compress"), [(".gz", gzip.compress), (".bz2", bz2.compress)])
def test_compression(save, suffix, compress):
    assert read_table(save(compress(CLEAN.encode()), "t.csv" + suffix)).to_dict("list") == VALUES


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_needs_its_name(save, encoding):
    path = save("site,x\nZürich,1\n".encode(encoding))
    with pytest.raises(InputError, match=r"data\.encoding"):
        read_table(path)
    assert read_table(path, ReadOptions(encoding=encoding))["site"].tolist() == ["Zürich"]


def test_types(save):
    path = save("id,zip,n,x,ok,country,clock\n007,01,1,NA,TRUE,NA,18.00.00\n008,02,2,2.5,false,FR,19.00.00\n")
    table = read_table(path, ReadOptions(categorical="z*"), text=["ID"])
    assert table.dtypes.astype(str).tolist() == ["str", "str", "int64", "float64", "bool", "str", "str"]
    assert table.iloc[0].drop("x").tolist() == ["007", "01", 1, True, "NA", "18.00.00"]
    assert batched(path, {"Country": "text", "ok": "number"}).to_dict("list") == {"Country": ["NA", "FR"], "ok": [1, 0]}


@pytest.mark.parametrize("mark", ".,")
def test_numbers_are_exact(save, mark):
    values = (np.random.default_rng(0).normal(size=500) * np.logspace(-300, 300, 500)).tolist()
    path = save("i;x\n" + "".join(f"1;{value!r}\n" for value in values).replace(".", mark))
    assert read_table(path)["x"].tolist() == values


def test_decimal_commas_do_not_pass_for_separators(save):
    assert read_table(save("n;a, m;b, s\nx;1,5;2,5\n")).iloc[0].tolist() == ["x", 1.5, 2.5]
    assert read_table(save("n;a;b\nx;1,5;2,5\ny;1,5;2,5\n")).shape == (2, 3)


def test_a_label_has_one_unicode_spelling(save):
    assert read_table(save("a,b\ncafé,1\n,2\ncafe\u0301,3\n"))["a"].value_counts().to_dict() == {"café": 2}


def test_declared_missing(save):
    path = save("a;b\n-200,0;***\n1,5;-200\n-200;3\n")
    table = read_table(path, ReadOptions(missing=[-200, "***"]))
    np.testing.assert_array_equal(table, [[np.nan, np.nan], [1.5, np.nan], [np.nan, 3]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        ("a, a\n1,2\n", "2 columns named 'a'"),
        ("1.5,2.5\n3.5,4.5\n", "numbers where column names"),
        ("# note\na,b\n1,2,3\n4,5,6\n", "Line 2 .* 2 column names, but the rows below have 3"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "Line 3 .* fewer fields"),
        ("a,b\n" + "1,2\n" * 30_000 + "1,2,3\n", "Line 30002 .* more fields"),
        ('a,b\n1,x\n2,"y\n3,z\n', "quote"),
        ("a,b\n" + "1,2\n" * 30_000 + "1,oops\n", r"'b'.* row 30001 has 'oops'.*data\.missing.*data\.categorical"),
        ("a,b\n1,***\n2,***\n3,.5\n", r"'b'.* row 1 has '\*\*\*'"),
        ("a,b\n1,$5\n2,$6\n", r"'b'.*'\$5'"),
        ("t\n2024-01-01\n2024-01-02\nsoon\n", "'t'.* row 3 has 'soon'"),
        ("a,b\n1,0.5 kg\n2,1.5 kg\n", "'b'.*'0.5 kg'"),
        ("a,b\nx,1\ny,2\nTotal,3\n", "last row .* 'Total'"),
        ("t\n03/04/2024\n", r"'t' has '03/04/2024'.*data\.date_format=day-first"),
        ('a,b\nx,"1,234"\n', r"'b' has '1,234'.*data\.decimal=comma"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals(save, content, message):
    with pytest.raises(InputError, match=message) as refusal:
        read_table(save(content))
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize("name", ["t.parquet", "t.xlsx", "t.csv.gz", "t.doc"])
def test_unreadable_files(save, tmp_path, name):
    with pytest.raises(InputError, match="does not exist"):
        read_table(tmp_path / name)
    with pytest.raises(InputError, match=name):
        read_table(save("not a table", name))


def test_settings_settle_what_is_ambiguous(save):
    path = save("t;day;x\n03/04/2024;20240102;1,234\n")
    table = read_table(path, ReadOptions(date_format="day-first", decimal="comma"))
    assert table.iloc[0].tolist() == [datetime(2024, 4, 3), 20240102, 1.234]
    assert batched(path, {"day": "time"}, date_format="%Y%m%d")["day"].tolist() == [datetime(2024, 1, 2)]


def test_a_later_batch_settles_an_earlier_one(save):
    path = save("t;x\n" + "03/04/2024;1.234\n" * 5000 + "13/04/2024;1.234,5\n")
    table = batched(path, {"t": "time", "x": "number"}, rows=2048)
    assert table.iloc[0].tolist() == [datetime(2024, 4, 3), 1234]
    pd.testing.assert_frame_equal(table, read_table(path))


def test_batches_impose_their_kinds(save):
    path = save("a,b,c,d\n12,,,x\n")
    table = batched(path, {"c": "time", "a": "text", "b": "number"})
    assert table.dtypes.astype(str).to_dict() == {"c": "datetime64[us]", "a": "str", "b": "float64"}
    with pytest.raises(InputError, match="'e', which is not a column"):
        read_batches(path, kinds={"e": "number"})


def test_parquet(tmp_path):
    when = pd.to_datetime(["2024-03-13 07:00", "2024-03-04 19:30"]).tz_localize("Etc/GMT-1")
    pd.DataFrame({"id": [7, 8], "when": when, "x": np.float32([-9.9, 2])}, index=[5, 3]).to_parquet(tmp_path / "t.pq")
    table = read_table(tmp_path / "t.pq", ReadOptions(missing=[-9.9]), text=["id"])
    assert table.fillna({"x": 0}).to_dict("list") == {"id": [7, 8], "when": IN_UTC, "x": [0, 2]}
    assert batched(tmp_path / "t.pq", {"id": "text"})["id"].tolist() == ["7", "8"]


def test_parquet_folder(tmp_path):
    for part in (10, 2):
        (tmp_path / f"part={part}").mkdir()
        pq.write_table(pa.table({"x": [part / 4]}), tmp_path / f"part={part}" / "0.parquet")
    assert read_table(tmp_path).to_dict("list") == {"x": [0.5, 2.5], "part": [2, 10]}


def test_excel(tmp_path):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("data")
    for row in (["Title"], [], [" id", "day", "x"], ["007", date(2024, 1, 2), 1.5], [], [8, TIMES[0], "NA"]):
        sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    table = read_table(tmp_path / "t.xlsx", text=["id"]).fillna({"x": 0})
    assert table.to_dict("list") == {"id": ["007", "8"], "day": [datetime(2024, 1, 2), TIMES[0]], "x": [1.5, 0]}
    with pytest.raises(InputError, match="Did you mean 'data'"):
        read_table(tmp_path / "t.xlsx", ReadOptions(sheet="date"))
