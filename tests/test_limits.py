"""Input past a limit, in real processes with a cap on memory and time. See docs/limits.md."""

import gzip
import subprocess
import sys
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from classmark.model import Model
from classmark.registry import Registry
from classmark.settings import Settings
from tests import models
from tests.samples import topic_rows
from tests.service.servers import serving

# RLIMIT_DATA leaves out address space that is only reserved, of which threads take a lot.
CAP = "import resource; resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))"
CAPPED = [sys.executable, "-c", f"{CAP}; from classmark_cli.main import main; main()"]
PREDICT = ["predict", "joy", "FILE", "--output", "out.csv"]
TRAIN = ["train", "FILE", "--name", "m", "--encoder", "none"]
LEXICON = ["train", "FILE", "--name", "m", "--learner", "lexicon"]

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The cap needs Linux.")


def packed(head, unit, megabytes):
    block = gzip.compress(unit * (10**6 // len(unit)))
    return lambda path: path.write_bytes(gzip.compress(head) + block * megabytes)


def lines(head, form, count):
    return lambda path: path.write_text(head + "".join(map(form.format, range(count))))


def repeated_cell(path):
    """A dictionary stores the text once: 10 GB in a few kilobytes."""
    texts = pa.DictionaryArray.from_arrays(pa.array([0] * 10_000), ["a" * 10**6])
    pq.write_table(
        pa.table({"text": texts, "label": ["a", "b"] * 5000}),
        path,
        store_schema=False,
        write_statistics=False,
    )


def repeated_rows(path):
    """OpenDocument writes a run of equal rows or cells once, with its length."""
    content = (
        "<office:document-content><office:body><office:spreadsheet><table:table table:name='a'>"
        "<table:table-row table:number-rows-repeated='1000000'><table:table-cell "
        "table:number-columns-repeated='16000' office:value-type='string'><text:p>text</text:p>"
        "</table:table-cell></table:table-row></table:table></office:spreadsheet></office:body>"
        "</office:document-content>"
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", content)


def stray_cell(path):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "text")
        sheet.write("CU1000000", "stray")


FILES = {
    "stray.xlsx": (stray_cell, PREDICT, "40 million cells"),
    "line.csv.gz": (packed(b"text\n", b"a", 5000), PREDICT, "limit"),
    "wide.csv": (lines("text", ",c{}", 16_384), PREDICT, "16,384 columns"),
    "deep.jsonl": (lines('{"text":', "[", 10**6), PREDICT, "line 1"),
    "repeated.parquet": (repeated_cell, TRAIN, "unpacks to over"),
    "repeated.ods": (repeated_rows, PREDICT, "repeated.ods"),
    "labels.csv": (lines("text,label\n", "word{0},l{0}\n", 2001), TRAIN, "the limit is 2,000"),
    "long.dic.gz": (packed(b"%\n1 a\n%\n", b"a 1\n", 200), LEXICON, "200,000 lines"),
    "line.dic": (lines("%\n1 a", " (", 10**6), LEXICON, "10,000 characters"),
    "categories.csv": (lines("word,category\n", "w{0},c{0}\n", 1001), LEXICON, "1,000 categories"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_past_a_limit_is_refused_and_nothing_is_lost(name, tmp_path, home):
    write, command, cause = FILES[name]
    write(tmp_path / name)
    (tmp_path / "out.csv").write_text("kept")
    arguments = [name if word == "FILE" else word for word in command]
    done = subprocess.run(
        [*CAPPED, *arguments], cwd=tmp_path, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 2, done.stderr
    assert cause in done.stderr
    assert "Traceback" not in done.stderr
    assert (tmp_path / "out.csv").read_text() == "kept"
    assert not list(home.rglob("manifest.json"))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    home = tmp_path_factory.mktemp("limits")
    registry, rows = Registry(Settings(home=home)), [(f"x {a}", b) for a, b in topic_rows()]
    for made in (
        models.artifact(rows, "phrases", learner="autoencoder"),
        models.artifact(rows, "senses", learner="decision-list", words=("x",)),
    ):
        registry.promote(registry.add(made, lambda manifest: "", {}), "A test.")
    with serving(home, command=[*CAPPED, "serve"]) as running:
        yield running


@pytest.mark.parametrize(
    "path",
    [
        *("/predict", "/explain", "/estimate", "/feedback", "/v2/models/joy/infer", "/hf/joy"),
        *(f"/label-studio/joy/{route}" for route in ("setup", "predict", "webhook")),
    ],
)
def test_every_route_refuses_a_body_that_is_too_deep_or_too_full(server, path):
    for body in (b"[" * 10**5, b"[" * 30_000_000, b"[%b[]]" % (b"[]," * 10**7)):
        status = server.client.post(path, content=body).status_code
        assert status in (400, 413)
    with server.begin(f"Content-Length: {1 << 40}", path) as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 413")
    assert server.predictions(model="joy", text="Lovely")
    assert "Traceback" not in server.log.read_text()


def test_the_longest_text_has_a_bounded_tree(server):
    texts = ["x " * (4 << 20), "x " * 20_001, "wheat harvest"]
    cut, long, short = server.predictions("/explain", model="phrases", texts=texts)
    assert (cut["review"], cut["reason"]) == (True, "Only the first 500,000 tokens were read.")
    assert "reason" not in long
    assert "tree" not in cut["explanation"] | long["explanation"]
    assert [short] == server.predictions("/explain", model="phrases", text=texts[2])


def test_the_longest_text_has_a_bounded_list_of_uses(server):
    texts = ["x " * (4 << 20), "x wheat " * 10_000]
    cut, whole = server.predictions("/explain", model="senses", texts=texts)
    assert len(cut["uses"]) == len(cut["explanation"]["uses"]) == len(whole["uses"]) == 10_000
    assert (cut["review"], cut["reason"]) == (True, "Only 10,000 uses were labelled.")
    assert "reason" not in whole


def test_a_phrase_lists_its_likeliest_labels_and_the_one_explained():
    rows = [(f"word{at % 25} note{at}", f"l{at % 25}") for at in range(150)]
    model = Model(models.artifact(rows, learner="autoencoder"))
    order = [each["label"] for each in model.predict("word3", top_k=25)[0]["top"]]
    (root,) = model.explain("word3", order[-1])[0]["explanation"]["tree"]
    assert root["probabilities"].keys() == {*order[:19], order[-1]}
