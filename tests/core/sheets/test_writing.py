import csv
import datetime
import decimal

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from classmark.errors import InputError, LimitError
from classmark.sheets import open_sheet, write_sheet

EXTENSIONS = ["csv", "tsv", "jsonl", "parquet", "xlsx"]
FORMULAS = ["=1+1", "+1+1", "-A1", "@SUM(A1)", "\t=1", " =1", "{=1}", "'=1"]
AWKWARD = [
    *FORMULAS,
    *["NA", "None", "01", "1", "-3.5", "'-3.5", "'tis", "", " ", " a ", "a\r\nb\rc\n", "a\0b"],
    *['"', '"a"', "a,b;c\td", "_x0041_", "<r>a</r>", "&amp;", "教育 🙂", "end"],
]


def save(path, names, *batches):
    with write_sheet(path, names) as writer:
        for batch in batches:
            writer.write(batch)
    return path


def load(path, how="strings"):
    with open_sheet(path) as sheet:
        batch = sheet.read()
        return sheet.columns, [getattr(batch, how)(i) for i in range(len(sheet.columns))]


@pytest.mark.parametrize("packed", ["", ".gz"])
@pytest.mark.parametrize("extension", EXTENSIONS)
@pytest.mark.parametrize("names", [["text"], ["text", "=label"]])
def test_text_comes_back_unchanged(tmp_path, extension, packed, names):
    columns = [AWKWARD] * len(names)
    path = save(tmp_path / f"a.{extension}{packed}", names, columns, [[]] * len(names), columns)
    assert load(path) == (names, [AWKWARD * 2] * len(names))
    assert (path.read_bytes()[:2] == b"\x1f\x8b") == bool(packed)


@pytest.mark.parametrize("extension", ["csv", "tsv"])
@pytest.mark.parametrize("width", [1, 2])
@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(st.lists(st.text("a1 ,;\t\n\r\"'=-\0", max_size=6), max_size=8))
@example(["a\tb\nc", "d"])
def test_any_text_survives_delimited_files(tmp_path_factory, extension, width, cells):
    columns = [[*cells[i::width][: len(cells) // width], "end"] for i in range(width)]
    names = ["text", "label"][:width]
    path = save(tmp_path_factory.getbasetemp() / f"any.{extension}", names, columns)
    with open_sheet(path, names) as sheet:
        assert [sheet.read().strings(i) for i in range(width)] == columns


def test_csv_has_no_formulas_and_plain_values(tmp_path):
    values = ["=1+1", "-A1", "@a", " =a", "-3.5", -3.5, "-", True, np.False_, None, 601.0]
    with save(tmp_path / "a.csv", ["a"], [values]).open(newline="") as file:
        written = [row[0] for row in csv.reader(file)][1:]
    assert written[:4] == ["'=1+1", "'-A1", "'@a", "' =a"]
    assert written[4:] == ["-3.5", "-3.5", "-", "true", "false", "", "601"]


def test_excel_has_no_formulas_and_keeps_types(tmp_path):
    others = [-3.5, True, datetime.datetime(2024, 1, 2, 3, 4)]
    path = save(tmp_path / "a.xlsx", ["a"], [[*FORMULAS, *others, 2**60]])
    cells = openpyxl.load_workbook(path).active["A"][1:]
    assert [cell.value for cell in cells] == [*FORMULAS, *others, str(2**60)]
    assert "f" not in {cell.data_type for cell in cells}


@pytest.mark.parametrize(
    "column", [["a" * 32_768], ["_x005F_x0041_"], ["🙂" * 16_384], [None] * 1_048_576], ids=len
)
def test_what_excel_cannot_hold_is_refused(tmp_path, column):
    with pytest.raises(LimitError, match=r"\.parquet instead"):
        save(tmp_path / "a.xlsx", ["a"], [column])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ([None], [1], [None, 1]),
        ([None], [None], [None, None]),
        ([1], [1.5], [1.0, 1.5]),
        ([601], ["NA"], ["601", "NA"]),
        ([True, 1.5], [], ["true", "1.5"]),
        ([2**60 + 1], [0.5], [str(2**60 + 1), "0.5"]),
        ([[]], [["a"]], [[], ["a"]]),
        ([{"a": 1}], [{"b": "c"}], [{"a": 1, "b": None}, {"a": None, "b": "c"}]),
        ([{}], [], ["{}"]),
    ],
)
def test_a_later_batch_may_widen_a_parquet_column(tmp_path, first, second, expected):
    path = save(tmp_path / "a.parquet", ["a"], [first], [second])
    assert pq.read_table(path)["a"].to_pylist() == expected


def test_parquet_values_pass_through(tmp_path):
    when = datetime.datetime(2024, 1, 2, 3, tzinfo=datetime.UTC)
    values = [2**62, 0.1, True, b"\xff", when, when.date(), decimal.Decimal("1.50"), [1], {"a": 1}]
    table = pa.table({str(i): [value, None] for i, value in enumerate(values)})
    pq.write_table(table, tmp_path / "a.parquet")
    copy = save(tmp_path / "b.parquet", *load(tmp_path / "a.parquet", "cells"))
    assert pq.read_table(copy).equals(table)


def test_json_values_pass_through(tmp_path):
    line = '{"a": 123456789012345678901234567890, "b": [1, {"c": null}], "d": 1.0, "e": "01"}\n'
    (tmp_path / "a.jsonl").write_text(line)
    assert save(tmp_path / "b.jsonl", *load(tmp_path / "a.jsonl", "cells")).read_text() == line


@pytest.mark.parametrize("extension", ["jsonl", "parquet"])
def test_repeated_names_keep_their_values(tmp_path, extension):
    path = save(tmp_path / f"a.{extension}", ["a", "a", "a_2"], [np.arange(1), [1], [2]])
    assert load(path, "cells") == (["a", "a_3", "a_2"], [[0], [1], [2]])


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_an_interruption_leaves_the_old_file(tmp_path, extension):
    def batches():
        with write_sheet(path, ["a"]) as writer:
            writer.write([["new"]])
            raise KeyboardInterrupt

    path = save(tmp_path / f"a.{extension}", ["a"], [["old"]])
    with pytest.raises(KeyboardInterrupt):
        batches()
    assert list(tmp_path.iterdir()) == [path]
    assert load(path) == (["a"], [["old"]])


def test_an_input_is_never_replaced(tmp_path):
    source = save(tmp_path / "a.csv", ["a"], [["kept"]])
    (tmp_path / "link.csv").symlink_to(source)
    for path in (source, tmp_path / "link.csv"):
        with pytest.raises(InputError, match="also an input"), write_sheet(path, ["a"], [source]):
            pass
    assert source.read_text() == "a\nkept\n"


def test_a_private_file_stays_private(tmp_path):
    path = tmp_path / "a.csv"
    path.touch(0o600)
    assert save(path, ["a"]).stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(("name", "cause"), [("a.xls", "must end in"), ("no/a.csv", "folder")])
def test_an_impossible_output_is_refused(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        save(tmp_path / name, ["a"])
