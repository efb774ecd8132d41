import bz2
import gzip
from datetime import UTC, date, datetime, time, timedelta
from functools import partial
from uuid import UUID
from zipfile import ZipFile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cosboost.errors import InputError
from cosboost.workflow.data.tables import Table, read_table
from cosboost.workflow.read_options import ReadOptions

CLEAN = "site,when,temp\nA,2024-03-13 06:00:00,1.5\nB,2024-03-04 18:30:00,-1200.25\n"
TIMES = [datetime(2024, 3, 13, 6), datetime(2024, 3, 4, 18, 30)]
IN_UTC = [moment.replace(tzinfo=UTC) for moment in TIMES]
VALUES = {"site": ["A", "B"], "when": TIMES, "temp": [1.5, -1200.25]}
STR = str(pd.Series(["a"]).dtype)  # object in pandas 2
KINDS = {"site": "text", "when": "time", "temp": "number"}


@pytest.fixture
def save(tmp_path):
    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def batched(path, kinds, rows=1, **options):
    return pd.concat(Table(path, ReadOptions(**options)).batches(kinds, rows), ignore_index=True)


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
    "a short blank row first": CLEAN.replace("\nA", "\n,\nA"),
    "wide blank rows": CLEAN.replace("\nA", "\n,,,,\nA").replace("\nB", "\n,,,,,\nB") + ",,,,,,\n" * 30,
    "spare columns": CLEAN.replace("\n", ",,\n"),
    "padding": CLEAN.replace(",", " , "),
    "thousands": CLEAN.replace("-1200.25", '"-1,200.25"'),
}


@pytest.mark.parametrize("content", SPELLINGS.values(), ids=SPELLINGS)
def test_every_spelling_gives_the_same_values(save, content):
    path = save(content)
    assert read_table(path).to_dict("list") == batched(path, KINDS).to_dict("list") == VALUES
    assert Table(path).columns == list(VALUES)


@pytest.mark.parametrize(
    "pattern",
    [
        "%d/%m/%Y %H:%M",
        "%m/%d/%y %I:%M %p",
        "%d.%m.%Y %H:%M",
        "%d-%b-%Y %H:%M",
        "%A, %B %d, %Y %H:%M",
        "%Y-%m-%dT%H:%M",
        "%d/%m/%Y %H.%M.%S",
        "%b. %dth %Y at %I:%M:%S %p",
    ],
)
def test_date_spellings(save, pattern):
    path = save("when\n" + "".join(f'"{moment.strftime(pattern)}"\n' for moment in TIMES))
    assert read_table(path)["when"].tolist() == TIMES


def test_midnight_at_the_end_of_a_day(save):
    assert read_table(save("t\n13/03/2024 24:00\n"))["t"].tolist() == [datetime(2024, 3, 14)]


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
    table = Table(path, ReadOptions(categorical=["z*"])).read(ids=["id"])[0]
    assert table.dtypes.astype(str).tolist() == [STR, STR, "int64", "float64", "bool", STR, STR]
    assert table.iloc[0].drop("x").tolist() == ["007", "01", 1, True, "NA", "18.00.00"]
    assert batched(path, {"Country": "text", "ok": "number"}).to_dict("list") == {"Country": ["NA", "FR"], "ok": [1, 0]}


@pytest.mark.parametrize("mark", ".,")
def test_numbers_are_exact(save, mark):
    values = (np.random.default_rng(0).normal(size=500) * np.logspace(-300, 300, 500)).tolist()
    path = save("i;x\n" + "".join(f"1;{value!r}\n" for value in values).replace(".", mark))
    assert read_table(path)["x"].tolist() == values


def test_spaces_and_hashes_can_be_part_of_a_cell(save):
    assert read_table(save("full name\nRoom 5\n")).to_dict("list") == {"full name": ["Room 5"]}
    assert read_table(save("#id,t\n#1,a\n#2,b\n"))["#id"].tolist() == ["#1", "#2"]
    assert read_table(save("#id,t\n#a,x\nb,y\n"))["#id"].tolist() == ["#a", "b"]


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
        ("t\n1:30\n2:45\nsoon\n", "'t'.* row 3 has 'soon'"),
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
    assert table.dtypes.astype(str).to_dict() == {"c": "datetime64[us]", "a": STR, "b": "float64"}
    with pytest.raises(InputError, match="'e', which is not a column"):
        Table(path).batches({"e": "number"})


def test_parquet(tmp_path):
    when = pd.to_datetime(["2024-03-13 07:00", "2024-03-04 19:30"]).tz_localize("Etc/GMT-1")
    pd.DataFrame({"id": [7, 8], "when": when, "x": np.float32([-9.9, 2])}, index=[5, 3]).to_parquet(tmp_path / "t.pq")
    table = Table(tmp_path / "t.pq", ReadOptions(missing=[-9.9])).read(ids=["id"])[0]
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
    table = Table(tmp_path / "t.xlsx").read(ids=["id"])[0].fillna({"x": 0})
    assert table.to_dict("list") == {"id": ["007", "8"], "day": [datetime(2024, 1, 2), TIMES[0]], "x": [1.5, 0]}
    with pytest.raises(InputError, match="Did you mean 'data'"):
        read_table(tmp_path / "t.xlsx", ReadOptions(sheet="date"))


def test_merged_cells_and_hidden_sheets(tmp_path):
    frame = pd.DataFrame({"site": ["A", "A", "B", "B"], "day": [1, 2, 1, 2], "x": [0.5, None, 2.5, 3.5]})
    with pd.ExcelWriter(tmp_path / "t.xlsx", engine="openpyxl") as book:
        frame[["day"]].to_excel(book, sheet_name="lookup")
        frame.set_index(["site", "day"]).to_excel(book, sheet_name="data")
        book.sheets["lookup"].sheet_state = "hidden"
        book.book.active = 1
    pd.testing.assert_frame_equal(read_table(tmp_path / "t.xlsx"), frame)
    assert Table(tmp_path / "t.xlsx", ReadOptions(sheet="lookup")).columns == ["unnamed_1", "day"]


@pytest.mark.parametrize(
    ("marker", "kind"), [("_delta_log/0.json", "Delta"), (".hoodie/x", "Hudi"), ("metadata/1.metadata.json", "Iceberg")]
)
def test_versioned_tables_are_refused(tmp_path, marker, kind):
    for file in (tmp_path / marker, tmp_path / "data" / "0.parquet"):
        file.parent.mkdir()
        pq.write_table(pa.table({"x": [1]}), file)
    for folder in (tmp_path, tmp_path / "data"):
        with pytest.raises(InputError, match=f"in {kind} format"):
            read_table(folder)


def test_hive_parts_have_no_suffix(tmp_path):
    for part in (0, 1):
        pq.write_table(pa.table({"x": [part]}), tmp_path / f"00000{part}_0")
    (tmp_path / "_SUCCESS").touch()
    assert read_table(tmp_path)["x"].tolist() == [0, 1]


def test_a_named_range_index_is_a_column(tmp_path):
    pd.DataFrame({"x": [0.5, 1.5, 2.5]}, pd.RangeIndex(10, 16, 2, name="id")).to_parquet(tmp_path / "t.pq")
    assert read_table(tmp_path / "t.pq")["id"].tolist() == [10, 12, 14]
    assert batched(tmp_path / "t.pq", {"id": "number"}, rows=2)["id"].tolist() == [10, 12, 14]


def test_uuids_bytes_and_skipped_lists(tmp_path):
    ids = pa.array([UUID(int=1).bytes, None], pa.uuid())
    columns = {"id": ids, "word": [b"one", b"two"], "blob": [b"\xff\xfe", b"\xfa"], "tags": [["a"], []]}
    pq.write_table(pa.table(columns), tmp_path / "t.pq")
    table = Table(tmp_path / "t.pq").read(ids=["id"], skip=["tags"])[0].fillna("")
    assert table.to_dict("list") == {"id": [str(UUID(int=1)), ""], "word": ["one", "two"], "blob": ["fffe", "fa"]}
    with pytest.raises(InputError, match=r"'tags'.*data\.drop"):
        read_table(tmp_path / "t.pq")


def test_int96_keeps_distant_years(tmp_path):
    ends = [datetime(9999, 12, 31), datetime(2024, 1, 2)]
    pq.write_table(pa.table({"t": ends}), tmp_path / "t.pq", use_deprecated_int96_timestamps=True, store_schema=False)
    assert read_table(tmp_path / "t.pq")["t"].tolist() == ends


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_durations_and_times_of_day_are_seconds(tmp_path, suffix):
    rows = [("lap", "clock"), (timedelta(seconds=90), time(6, 30)), (timedelta(days=1, hours=2), time(18, 0, 5))]
    frame, path, book = pd.DataFrame(rows[1:], columns=rows[0]), tmp_path / f"t.{suffix}", openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path) if suffix == "xlsx" else getattr(frame, f"to_{suffix}")(path, index=False)
    assert read_table(path).to_dict("list") == {"lap": [90, 93_600], "clock": [23_400, 64_805]}


def test_zip_and_json_lines(save, tmp_path):
    with ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("t.csv", CLEAN)
    lines = pd.DataFrame(VALUES).to_json(orient="records", lines=True, date_format="iso")
    for path in (tmp_path / "t.zip", save(lines, "t.jsonl")):
        assert read_table(path).to_dict("list") == batched(path, KINDS).to_dict("list") == VALUES
    with pytest.raises(InputError, match=r"Line 3 .* not a JSON object"):
        read_table(save(lines + "[1]\n", "t.jsonl"))
    with ZipFile(tmp_path / "t.zip", "a") as archive:
        archive.writestr("other.csv", CLEAN)
    with pytest.raises(InputError, match="holds 2 files"):
        read_table(tmp_path / "t.zip")


@pytest.mark.parametrize(
    "content",
    [
        "#DD    U     V\n#dy  m/s   m/s\n 01  4.5  -0.5\n 12 10.5   2.0\n",
        '"DD" "U" "V"\n"1" 1 4.5 -0.5\n"2" 12 10.5 2\n',
    ],
    ids=["aligned", "R"],
)
def test_spaces_as_separators(save, content):
    assert read_table(save(content, "t.txt")).to_numpy()[:, -3:].tolist() == [[1, 4.5, -0.5], [12, 10.5, 2]]


@pytest.mark.parametrize(
    ("content", "setting", "options", "cells"),
    [
        ('x\tt\n1\t"open\n2\tb\n3\t12"\n', "Line 2 .*data.quote=none", {"quote": "none"}, ['"open', "b", '12"']),
        ('x,t\n1,a\n2,b\n3,"3\\", c"\n', "Line 4 .*data.quote=backslash", {"quote": "backslash"}, ["a", "b", '3", c']),
        ("x,t\nm/s,-\n1,a\n2,b\n3,c\n", r"line 2 .*header_line=\[1,2\]", {"header_line": (1, 2)}, ["a", "b", "c"]),
    ],
    ids=["stray quotes", "escaped quotes", "units"],
)
def test_a_refusal_names_the_setting_that_reads_the_file(save, content, setting, options, cells):
    path = save(content)
    for read in (read_table, partial(batched, kinds={"x": "number"})):
        with pytest.raises(InputError, match=setting):
            read(path)
    table, dialect = Table(path, ReadOptions(**options)).read()
    assert table.to_dict("list") == {"x": [1, 2, 3], "t": cells}
    pd.testing.assert_frame_equal(Table(path, trained=dialect).read()[0], table)


@pytest.mark.parametrize(
    ("written", "cell"),
    [('"Big" one', "Big one"), ('"two\nlines"', "two\nlines"), ('"a\tb"', "a\tb"), ("y" * 200_000, "y" * 200_000)],
    ids=["quoted word", "two lines", "separator", "long"],
)
def test_awkward_cells(save, written, cell):
    assert read_table(save(f"x\tt\n1\t{written}\n2\tz\n"))["t"].tolist() == [cell, "z"]


@pytest.mark.parametrize("rows", [1000, 1001])
@pytest.mark.parametrize(
    ("line", "cause"),
    [("1", "fewer fields"), ("1,2,3", "more fields"), ('1,2" by 3,5"', "more fields"), ("1,2\0005", "NUL")],
)
def test_a_faulty_line_is_found_wherever_batches_are_cut(save, rows, line, cause):
    with pytest.raises(InputError, match=f"Line 1002 .* {cause}"):
        batched(save("a,b\n" + "1,2\n" * 1000 + f"{line}\n1,2\n"), {"a": "number"}, rows)


def test_late_surprises_lose_no_row(save):
    path = save("a,b\n" + "1,2.5\n" * 1000 + '3,"1,000.5"\r\n,\r\nNA,NA\r\n4,5\r\n')
    for table in (read_table(path), batched(path, {"a": "number", "b": "number"}, rows=300)):
        np.testing.assert_array_equal(table[999:], [[1, 2.5], [3, 1000.5], [np.nan, np.nan], [4, 5]])


def test_a_long_row_does_not_hide_a_short_one(save):
    with pytest.raises(InputError, match=r"Line 2 .* more fields"):
        read_table(save("a,b,c\n1,2,3,4\n1,2\n" + "1,2,3\n" * 9))


def test_a_late_quote_may_be_padded(save):
    assert read_table(save("x, t\n" + "1, a\n" * 600 + '2, "b, c"\n'))["t"].tolist()[-2:] == ["a", "b, c"]


def test_a_cell_of_several_lines_may_hold_separators(save):
    assert read_table(save('x,t\n1,"Dear Sir,\nwell, no"\n2,z\n'))["t"].tolist() == ["Dear Sir,\nwell, no", "z"]
    dialect = Table(path := save('x,t\n1,"Sir\nwell, no"\n'), ReadOptions(quote="double")).read()[1]
    assert Table(path, trained=dialect).read()[0]["t"].tolist() == ["Sir\nwell, no"]


def test_a_late_code_with_a_decimal_comma_is_missing(save):
    path = save("a;b\n" + "1,5;1\n" * 600 + "-9,9;1\n")
    assert read_table(path, ReadOptions(missing=["-9,9"]))["a"].isna().sum() == 1


def test_hours_alone_and_a_needless_pm(save):
    for cell in ("2024-03-13T18", "2024-03-13 18", "3/13/2024 18:00 PM"):
        assert read_table(save(f"t\n{cell}\n"))["t"].tolist() == [datetime(2024, 3, 13, 18)]


def test_minutes_do_not_pass_for_hours(save):
    assert read_table(save("lap\n59:30\n1:02:10\n"))["lap"].tolist() == ["59:30", "1:02:10"]


def test_a_label_does_not_set_the_decimal_mark_of_a_small_batch(save):
    dialect = Table(save('rooms,x\n"1,2",0.5\nall,1.234\nhall,2\n')).read()[1]
    (batch,) = Table(save('rooms,x\n"1,2",1.234\n'), trained=dialect).batches({"x": "number"})
    assert batch["x"].tolist() == [1.234]


def test_a_spare_separator_is_ignored_unless_it_may_show_a_shift(save):
    assert read_table(save("a,b\n1,x\n2,y,\n3,z\n"))["b"].tolist() == ["x", "y", "z"]
    with pytest.raises(InputError, match=r"Line 3 .* more fields"):
        read_table(save("name,note\nAda,\nTuring, Alan,\nBob,\n"))


def test_versions_are_not_dates(save):
    assert read_table(save("v\n1.2.10\n3.11.14\n13.4.15\n"))["v"].tolist() == ["1.2.10", "3.11.14", "13.4.15"]


def test_stored_numbers_among_decimal_commas_and_a_merged_note(tmp_path):
    book = openpyxl.Workbook()
    for row in (["site", "x", "y"], ["A", 1.234, 1.234], ["B", "NA", "2,5"], ["Source: a survey"]):
        book.active.append(row)
    book.active.merge_cells("A4:C4")
    book.save(tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx").fillna(0)[["x", "y"]].T.values.tolist() == [[1.234, 0, 0], [1.234, 2.5, 0]]


def test_a_line_break_in_a_cell_has_one_spelling(save):
    assert read_table(save('x,t\r\n1,"a\r\nb"\r\n'))["t"].tolist() == ["a\nb"]


def test_a_text_column_keeps_its_zeros_through_a_long_stretch_of_digits(tmp_path):
    codes = ["A1"] * 200 + ["007"] * 600_000
    pd.DataFrame({"code": codes, "x": 0.5}).to_csv(path := tmp_path / "codes.csv", index=False)
    assert Table(path).read(ids=["code"])[0]["code"].tolist() == codes
