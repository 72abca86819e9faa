"""Files as people save them give what the clean file gives, or a refusal that names the cause."""

import gzip
from types import SimpleNamespace

import pytest

from classmark.errors import InputError
from classmark.sheets import write_sheet
from classmark_training.data.codebook import read_codebook
from classmark_training.data.dataset import assemble
from classmark_training.data.pages import read_answers, read_pages
from classmark_training.data.rows import read_rows, read_unlabelled
from classmark_training.data.targets import read_training
from classmark_training.data.vector_files import read_vectors
from classmark_training.options import TrainOptions


@pytest.fixture
def file(tmp_path):
    def make(content, name="a.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(content.encode(encoding))
        return tmp_path / name

    return make


def targets(path, **options):
    return [dict(row.targets) for row in read_training(path, [], TrainOptions(**options), True)[0]]


def values(path):
    return [own.get("score") for own in targets(path, task="value", value_column="score")]


def scores(file, *cells):
    return file("text;score\n" + "".join(f"a;{cell}\n" for cell in cells))


def test_codes_that_pandas_wrote_fit_the_codebook(file):
    codebook = read_codebook(file("label,name,parent\n6,School,\n601,Higher,6.0\n7,Air,\n"))
    assert codebook["601"].parent == "6"
    rows, _ = read_training(file("text,label\na,601.0\nb,\nc,7.0\n"), [], TrainOptions(), True)
    assert [row.path for row in assemble(rows, codebook).labelled] == [("601",), ("7",)]


def test_codes_that_a_spreadsheet_cannot_tell_apart_are_refused(file):
    with pytest.raises(InputError, match=r"rows 2 and 3 .* 1\.0 is read as 1"):
        read_codebook(file("label,name,parent\n1,Money,\n1.0,General,1\n"))


def test_labels_that_look_alike_are_one_and_others_stay_apart(file):
    alike = ["\xa0é b\xa0", "é\xa0b", "e\u0301 b\u200b"]
    apart = ["1.1", "1.10", "01", "01.0", "1"]
    path = file("text,label\n" + "".join(f"a,{label}\n" for label in alike + apart))
    assert targets(path) == [{label: 1} for label in ["é b"] * 3 + apart]


def test_several_labels_in_a_cell_are_spelt_as_one_alone(file):
    path = file("text,label\na,1.0\nb,1.0; 2\n")
    assert targets(path, task="labels") == [{"1": 1}, {"1": 1, "2": 1}]


def test_a_label_that_may_mean_none_is_pointed_out(file, monkeypatch):
    said = []
    monkeypatch.setattr("classmark_training.data.rows.log.warning", lambda *x: said.append(x))
    assert targets(file("text,label\na,NA\nb,EU\n")) == [{"NA": 1}, {"EU": 1}]
    assert [given[-1] for given in said] == ["NA"]


def test_a_models_own_columns_are_found_below_a_title(file):
    manifest = SimpleNamespace(settings={"text_columns": ["body"], "label_columns": ["code"]})
    (row,) = read_rows(file("Bills,2024\nbody,code\na,601\n"), (), (), manifest)
    assert (row.text, row.path) == ("a", ("601",))


def test_seeds_find_their_pages_and_keep_their_values(file):
    pages, column = read_pages(file("id,html\n1,<p>3.0</p>\n"), None)
    (seed,) = read_answers(file("id,price\n1.0,3.0\n"), ["price"], column, pages)
    assert (seed.text, seed.path) == ("<p>3.0</p>", ('{"price":"3.0"}',))


@pytest.mark.parametrize(
    "cells",
    [
        ["-2.5", "1234", ""],
        ["-2,5", "1.234", "NA"],
        ["\N{MINUS SIGN}2,5", "1\xa0234,0", "#N/A"],
        ["-2.5", "1,234", "nan"],
    ],
)
def test_a_column_settles_its_decimal_mark(file, cells):
    assert values(scores(file, *cells)) == [-2.5, 1234, None]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["7", "1,234"], "row 3: score has a comma that may mark decimals or thousands"),
        (["2.5", "2,5"], "row 3: score changes the decimal mark"),
        (["2,5", "3 kg"], "row 3: score is not a number"),
        (["1_0"], "row 2: score is not a number"),
        (["inf"], "row 2: score must be a number within"),
    ],
)
def test_a_doubtful_number_is_refused(file, cells, cause):
    with pytest.raises(InputError, match=cause):
        values(scores(file, *cells))


def test_a_stored_number_ignores_the_mark_of_typed_ones(tmp_path):
    with write_sheet(tmp_path / "a.xlsx", ["text", "score"]) as writer:
        writer.write([["a", "b"], [1.234, "0,5"]])
    assert values(tmp_path / "a.xlsx") == [1.234, 0.5]


def test_shares_with_decimal_commas(file):
    path = file("text;yes;no\na;0,25;0,75\nb;12,5 %;87,5 %\n")
    found = targets(path, task="distribution", share_columns=("yes", "no"))
    assert found == [{"yes": 0.25, "no": 0.75}, {"yes": 0.125, "no": 0.875}]


def test_word_vectors_however_they_are_saved(file, tmp_path):
    content = "2 3\ncafé 0.1 0.2 -0.3\ntax 1.5 2 3\n"
    (tmp_path / "a.vec.gz").write_bytes(gzip.compress(content.encode()))
    clean = read_vectors(file(content, "a.vec"))
    assert read_vectors(tmp_path / "a.vec.gz") == clean
    assert read_vectors(file(content.replace("\n", "\r"), "a.vec", "utf-16")) == clean


@pytest.mark.parametrize("name", ["a.csv", "a.txt", "a.json", "a.jsonl"])
def test_windows_1252_is_refused_with_the_way_out(file, name):
    path = file("text\ncafé au lait\n", name, "cp1252")
    for read in (read_codebook, read_vectors, lambda path: read_unlabelled(path, ())):
        with pytest.raises(InputError, match=r"line 2: .*Windows-1252\. Save the file as UTF-8"):
            read(path)
