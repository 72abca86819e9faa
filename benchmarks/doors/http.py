"""Every protocol over HTTP, and other texts than titles, beside FastAPI + fastText."""

from pathlib import Path

from benchmarks.doors import subjects
from benchmarks.harness.servers import serve_classmark
from benchmarks.harness.tables import print_table
from benchmarks.harness.wrk import Route, load, texts_body
from benchmarks.peers import fast_text, fast_text_service

SIZES = (1, 64)


def _tensor(texts: list[str]) -> object:
    return {"inputs": [{"name": "text", "datatype": "BYTES", "shape": [len(texts)], "data": texts}]}


def _inputs(texts: list[str]) -> object:
    return {"inputs": texts, "parameters": {"top_k": 1}}


def _tasks(labels: list[str]):
    choices = "".join(f'<Choice value="{label}"/>' for label in labels)
    tags = f'<Text name="t" value="$text"/><Choices name="c" toName="t">{choices}</Choices>'
    form = f"<View>{tags}</View>"
    return lambda texts: {"label_config": form, "tasks": [{"data": {"text": t}} for t in texts]}


def _rates(route: Route, texts: list[str]) -> list[float]:
    return [max(load(route, texts, size, 1) for _ in range(2)).per_second for size in SIZES]


def protocols(folder: Path) -> None:
    chosen = [s for s in subjects.linear() if s.name in ("titles", "long", "many")]
    names, table = [subject.train(folder) for subject in chosen], []
    with serve_classmark({"CLASSMARK_MODELS": ",".join(names)}) as ours:
        for subject, name in zip(chosen, names, strict=True):
            rows, texts = subject.rows()
            routes = {f"/predict: {subject.title}": Route(ours, "/predict", texts_body(name))}
            if name == "titles":
                labels = sorted(set(rows.labels))
                routes |= {
                    "/explain": Route(ours, "/explain", texts_body(name)),
                    "Open Inference": Route(ours, f"/v2/models/{name}/infer", _tensor),
                    "Hugging Face, best label": Route(ours, f"/hf/{name}", _inputs),
                    "Label Studio": Route(ours, f"/label-studio/{name}/predict", _tasks(labels)),
                }
            with fast_text_service.serve_fasttext(fast_text.train(rows, folder, epoch=2)) as peer:
                theirs = _rates(Route(peer, "/predict", fast_text_service.body), texts)
            for title, route in routes.items():
                pairs = zip(_rates(route, texts), theirs, strict=True)
                table.append([title, *(f"{own:,.0f} ({own / other:.1f}x)" for own, other in pairs)])
    print_table(["Requests a second", "1 text", "64 texts"], table)
