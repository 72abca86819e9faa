import gzip
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from classmark.errors import InputError, LimitError
from classmark.sheets import open_sheet, write_sheet

NAMES = ["text", "label"]
CLEAN = [("é, b", "01"), ("c", "NA")]


@pytest.fixture
def file(tmp_path):
    def make(name, content):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return make


def rows(path, names=NAMES):
    with open_sheet(path, names) as sheet:
        batch = sheet.read()
        return list(zip(*(batch.strings(sheet.column(name)) for name in names), strict=True))


def workbook(path, *sheets):
    book = openpyxl.Workbook()
    for content in sheets:
        sheet = book.create_sheet()
        for row in content:
            sheet.append(row)
    book.save(path)
    return book


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "content",
    [
        'text,label\n"é, b",01\nc,NA',
        'text,label\r\n"é, b",01\r\n\r\n  \r\nc,NA\r\n\r\n',
        'text,label\r"é, b",01\rc,NA\r',
        " Text ;LABEL\né, b;01\nc;NA\n",
        "sep=;\ntext;label\né, b;01\nc;NA\n",
        "text\tlabel\né, b\t01\nc\tNA\n",
        'Bills, 2024\n\ntext,label\n"é, b",01\nc,NA\n',
        "Bills;\n;\ntext;label\né, b;01\nc;NA\n;\n;\n",
        ',text,x,x,label,\n0,"é, b",,,01,\n1,c,,,NA,\n',
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(file, content, encoding):
    assert rows(file("a.CSV", content.encode(encoding))) == CLEAN


def test_rows_are_numbered_as_a_spreadsheet_shows_them(file):
    path = file("a.csv.gz", gzip.compress(b'Title\n\ntext,label\n"a\nb",x\n\n,\n\0,y\n'))
    with open_sheet(path) as sheet:
        assert [list(batch.rows) for batch in sheet.batches(2)] == [[4, 6], [7]]
        assert sheet.read().cells(0) == ["a\nb", None, "\0"]


def test_data_that_says_an_expected_name_is_not_the_header(file):
    with open_sheet(file("a.csv", "body,kind\na,image\nb,text\n"), NAMES) as sheet:
        assert sheet.columns == ["body", "kind"]


@pytest.mark.parametrize("expect", [[], ["text"]])
def test_one_column_keeps_delimiters_and_blank_rows(file, expect):
    path = file("a.csv", 'text\na, b\n\nc; d\n"Hi," I said\n"e\nf"\n""\n\n')
    with open_sheet(path, expect) as sheet:
        assert sheet.read().strings(0) == ["a, b", "", "c; d", '"Hi," I said', "e\nf", ""]


def test_stray_quotes_in_tsv_are_text(file):
    texts = ['"opens', "plain", 'closes 5"', '"Hi" I said', '"never closed', "last"]
    path = file("a.tsv", "text\tlabel\n" + "".join(f"{text}\tx\n" for text in texts))
    assert rows(path) == [(text, "x") for text in texts]


def test_quoted_tsv_is_unquoted(file):
    path = file("a.tsv", 'label\ttext\nx\t"a\nb"\ny\t"c\t""d"""\n')
    assert rows(path) == [("a\nb", "x"), ('c\t"d"', "y")]


def test_json_lines_may_bring_new_keys(file):
    path = file("a.jsonl", '\ufeff{"text": NaN}\n\n{"label": 601.0, "text": "a\u2028b"}\n')
    assert rows(path) == [("", ""), ("a\u2028b", "601")]


def test_excel_titles_numbers_errors_and_merged_labels(tmp_path):
    path = tmp_path / "a.xlsx"
    table = [NAMES, ["a", 601.0], ["b"], [], ["#N/A", "01"]]
    book = workbook(path, [[], ["Title"], *([None, *row] for row in table)], [["choices"]])
    book.worksheets[1].merge_cells("C4:C5")
    book.worksheets[2].sheet_state = "hidden"
    book.save(path)
    assert rows(path) == [("a", "601"), ("b", "601"), ("#N/A", "01")]
    assert open_sheet(path, NAMES).read().rows == [4, 5, 7]


def test_a_formula_without_a_result_is_not_read_as_blank(tmp_path):
    workbook(tmp_path / "a.xlsx", [NAMES, ["=) so happy", "joy"]])
    with pytest.raises(InputError, match="cell A2: a formula"):
        open_sheet(tmp_path / "a.xlsx")


def test_a_far_away_cell_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "text"
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(LimitError, match="40 million cells"):
        open_sheet(tmp_path / "a.xlsx")


def test_apostrophes_that_guard_nothing_are_kept(file):
    texts = ["'tis", "'' - he said", "'-3.5"]
    assert rows(file("a.csv", "\n".join(["text", *texts])), ["text"]) == [(t,) for t in texts]


def test_ods(tmp_path):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    table = "".join(
        f"<table:table-row>{''.join(map(cell.format, row))}</table:table-row>"
        for row in [NAMES, *CLEAN]
    )
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="a">{table}</table:table>')
    assert rows(tmp_path / "a.ods") == CLEAN


def test_several_sheets_with_data_are_refused(tmp_path):
    workbook(tmp_path / "a.xlsx", [NAMES], [NAMES])
    with pytest.raises(InputError, match="several sheets: 'Sheet1', 'Sheet2'"):
        open_sheet(tmp_path / "a.xlsx")


def test_the_sheet_with_the_expected_columns_is_read(tmp_path, caplog):
    notes = [["Read me"], [], ["text", "The bill's title"], ["label", "Its code"]]
    workbook(tmp_path / "a.xlsx", notes, [["label", "name"]], [["Bills"], NAMES, *CLEAN])
    assert rows(tmp_path / "a.xlsx") == rows(tmp_path / "a.xlsx") == CLEAN
    (message,) = caplog.messages
    assert message.endswith("reading the sheet 'Sheet3', and not 'Sheet1', 'Sheet2'")


def test_one_more_expected_column_does_not_choose_between_two_tables(tmp_path):
    workbook(tmp_path / "a.xlsx", [["Read me"]], [NAMES], [[*NAMES, "id"]])
    with pytest.raises(InputError, match="sheets: 'Sheet2', 'Sheet3', and each has"):
        open_sheet(tmp_path / "a.xlsx", [*NAMES, "id"])


@pytest.mark.parametrize("above", ["Bills, 2024\n", "sep=,\n", "# Exported: today\n# Rows: 2\n"])
def test_a_title_above_one_column(file, above):
    assert rows(file("a.csv", f"{above}Text\na, b\nc\n"), ["text"]) == [("a, b",), ("c",)]


def test_plain_text_is_a_table_or_a_text_on_each_line(file):
    assert rows(file("a.txt", "text\tlabel\r\né, b\t01\r\nc\tNA\r\n".encode("utf-16"))) == CLEAN
    assert open_sheet(file("a.txt", "body\tkind\na\tb\n"), NAMES).columns == ["body", "kind"]
    path = file("a.txt", '"a, b\n\ntext\nc\td\n')
    assert rows(path, ["text"]) == [('"a, b',), ("text",), ("c\td",)]


def test_json_is_a_list_of_objects(file):
    path = file("a.json", '[\n{"text": "é, b", "label": "01"},\n{"label": "NA", "text": "c"}]')
    assert rows(path) == CLEAN
    assert [list(batch.rows) for batch in open_sheet(path).batches(1)] == [[1], [2]]


def test_finding_columns(file):
    sheet = open_sheet(file("a.csv", "text,Text, Label \n"))
    assert [sheet.find(name) for name in ("Text", "label", "id")] == [1, 2, None]
    assert len(sheet.read()) == 0
    with pytest.raises(InputError, match="columns 1 and 2"):
        sheet.find("TEXT")
    with pytest.raises(InputError, match=r"'text', 'Text', ' Label '.*--id-column"):
        sheet.column("id", "--id-column")


LONG = b"text,label\n" + b"a,b\n" * 100_000
BAD = [
    ("a.csv", "text,label\na,x\nb,c,y\n", "row 3: 3 cells"),
    ("a.csv", "text,label\na\n", "row 2: 1 cell"),
    ("a.tsv", "text\tlabel\na\tb\tc\n", "row 2: 3 cells"),
    ("a.csv", 'text,label\na,x\n"b,y\nc,z\n', "row 3: .*quote"),
    ("a.csv", 'text,label\n"a,x\n"b",y\n', "row 2: .*quote"),
    ("a.csv", 'text\na\n"b\nc\n', "row 3: .*quote"),
    ("a.csv", 'text,"label\na,x\n', "row 1: .*quote"),
    ("a.csv", '"text\na\nb\n', "row 1: .*quote"),
    ("a.csv", LONG + b"\xe9,b\n", "line 100002: .*UTF-8"),
    ("a.csv", "", "empty"),
    ("a.csv", "\ufeff\n \n", "empty"),
    ("a.csv.gz", gzip.compress(LONG)[:-20], "damaged"),
    ("a.jsonl", '{"text": "a"}\n{"text": \n', "line 2: not valid JSON"),
    ("a.jsonl", "[1]\n", "line 1: not a JSON object"),
    ("a.jsonl", '{"text": "a", "text": "b"}', "same key twice"),
    ("a.jsonl", '{"text": "\\ud800"}', "surrogate"),
    ("a.jsonl", '{"text": ' + "[" * 100_000, "nested"),
    ("a.jsonl", '[{"text": "a"}]', r"name it \.json"),
    ("a.json", '{"text": {"0": "a"}}', "not a list of objects"),
    ("a.json", '{"text": "a"}\n{"text": "b"}', r"line 2, character 1.*\.jsonl"),
    ("a.xlsx", "text,label\n", "damaged"),
    ("a.parquet", "text,label\n", "damaged"),
    ("a.doc", "text,label\n", r"must end in one of \.csv"),
]


@pytest.mark.parametrize(("name", "content", "cause"), BAD, ids=range(len(BAD)))
def test_a_bad_file_is_refused_by_name_and_cause(file, name, content, cause):
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        rows(file(name, content), ["text"])


def test_a_missing_file_or_a_folder_is_refused(tmp_path):
    for path, cause in [(tmp_path / "a.csv", "No such file"), (tmp_path, "folder")]:
        with pytest.raises(InputError, match=cause):
            open_sheet(path)


@pytest.mark.parametrize("extension", ["csv", "tsv", "jsonl", "parquet"])
def test_long_texts_make_short_batches(tmp_path, extension):
    path, text = tmp_path / f"a.{extension}", 'ab, "c"' * 500_000
    with write_sheet(path, NAMES) as writer:
        writer.write([[text] * 6, ["x"] * 6])
    with open_sheet(path, NAMES) as sheet:
        batches = [batch.strings(0).count(text) for batch in sheet.batches()]
    assert sum(batches) == 6
    assert max(batches) <= 3


def test_a_cell_past_the_limit_is_refused(file, tmp_path):
    text = "a" * 32_000_001
    pq.write_table(pa.table({"text": [text]}), tmp_path / "a.parquet")
    for path in (file("a.csv", f"text\n{text}\n"), tmp_path / "a.parquet"):
        with pytest.raises(LimitError, match="32,000,000 characters"):
            rows(path, ["text"])


def test_compression_bombs_are_refused(file, tmp_path):
    block = b"a,b\n" * 2_500_000
    with (
        zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/sharedStrings.xml", "w") as part,
    ):
        part.writelines([block] * 26)
    for path in (file("a.csv.gz", gzip.compress(block) * 100), tmp_path / "a.xlsx"):
        with pytest.raises(LimitError, match="unpacks to over"):
            open_sheet(path)
