import random

import pytest

from classmark.errors import InputError
from classmark_training.data.coder_sheets import random_rows, read_master
from classmark_training.data.rows import CHOSEN, ID, RANDOM_KNOWN, read_rows
from classmark_training.options import TrainOptions
from tests.samples import write_csv

HEADER = (ID, CHOSEN, "label")


@pytest.fixture
def merge(tmp_path):
    def merge(rows, *sheets, header=HEADER):
        files = [write_csv(tmp_path / f"s{n}.csv", s, header) for n, s in enumerate(sheets, 1)]
        return read_master(write_csv(tmp_path / "master.csv", rows), files, TrainOptions())

    return merge


def labelled(master):
    return sorted((row.text, *row.path, row.origin) for row in master.rows if row.path)


def test_ids_outlive_sorting_new_rows_and_line_ends(merge):
    a, b, c = merge([("one\ntwo", ""), ("12", ""), ("left", "")]).ids
    sheet = [(b, "random", "y"), (c, "random", ""), (a, "spread", "x")]
    later = merge([("new", ""), ("12", ""), ("left", ""), ("one\r\ntwo ", "")], sheet)
    assert labelled(later) == [("12", "y", "random"), ("one\r\ntwo ", "x", "active")]
    assert later.ids[1:] == [b, c, a]


def test_copies_of_a_text_may_change_places(merge):
    _, second = merge([("same", "x"), ("same", "")]).ids
    later = merge([("same", ""), ("same", "x")], [(second, "random", "y")])
    assert labelled(later) == [("same", "x", "given"), ("same", "y", "random")]
    assert later.ids[0] == second != later.ids[1]


def test_disagreements_name_both_rows(merge):
    _, b = merge([("a", ""), ("b", "")]).ids
    with pytest.raises(InputError, match=r"s2.csv, row 2 .*'y'.*s1.csv, row 2 .*clear one"):
        merge([("a", ""), ("b", "")], [(b, "spread", "x")], [(b, "random", "y")])
    with pytest.raises(InputError, match=r"s1.csv, row 2 .*master.csv, row 3"):
        merge([("a", ""), ("b", "y")], [(b, "spread", "x")])
    with pytest.raises(InputError, match=r"s1.csv, row 2: no row of .*master.csv"):
        merge([("a", "")], [(b, "spread", "x")])
    with pytest.raises(InputError, match="different rows"):
        merge([("a", ""), ("b", "")], [(b, "a", "x")], header=(ID, "text", "label"))


def test_columns_may_be_deleted(merge):
    rows = [("a", ""), ("b", "")]
    by_text = merge(rows, [("b", "random", "x")], header=("text", CHOSEN, "label"))
    assert labelled(by_text) == [("b", "x", "random")]
    unmarked = merge(rows, [(by_text.ids[1], "x")], header=(ID, "label"))
    assert labelled(unmarked) == [("b", "x", "active")]
    with pytest.raises(InputError, match="neither"):
        merge(rows, [("random", "x")], header=(CHOSEN, "label"))


@pytest.mark.parametrize("done", [0, 2, 4])
def test_rows_labelled_before_count_in_step_with_the_draw(tmp_path, done):
    rows = [(f"old {n}", "x", RANDOM_KNOWN) for n in range(4)]
    rows += [(f"new {n}", "x" * (n < done), "random") for n in range(4)]
    file = write_csv(tmp_path / "a.csv", [*rows, ("own", "x", "")], ("text", "label", CHOSEN))
    origins = [row.origin for row in read_rows(file, (), ())]
    assert origins[:4].count("random") == done
    assert origins[-1] == "given"


def test_a_draw_is_uniform_over_copies_and_labelled_rows(merge):
    rows = [("same", "")] * 100 + [(f"t {n}", "x" * (n < 50)) for n in range(100)] + [(" ", "")]
    master = merge(rows)
    drawn = [at for seed in range(100) for at in random_rows(master, 20, seed)]
    assert 200 not in drawn
    assert sum(at < 100 for at in drawn) / 2000 == pytest.approx(0.5, abs=0.04)
    assert sum(100 <= at < 150 for at in drawn) / 2000 == pytest.approx(0.25, abs=0.04)


def test_audit_rounds_add_up_to_one_draw(merge):
    rows = [(f"text {n % 40}", "") for n in range(60)]
    master = merge(rows)
    whole = [master.ids[at] for at in random_rows(master, 30, 0)]
    random.Random(0).shuffle(rows)
    later = merge(rows, [(row_id, "random", "x") for row_id in whole[:10]])
    assert [later.ids[at] for at in random_rows(later, 20, 0)] == whole[10:]


def test_ids_pasted_into_the_master_stay_with_their_copies(merge, tmp_path):
    first, second = merge([("same", ""), ("same", "")]).ids
    rows = [("same", "", "", ""), ("same", first, "random", "x")]
    file = write_csv(tmp_path / "pasted.csv", rows, ("text", *HEADER))
    master = read_master(file, [], TrainOptions())
    assert master.ids == [second, first]
    assert labelled(master) == [("same", "x", "random")]
