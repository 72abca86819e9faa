import asyncio
import re
import subprocess
import sys

import httpx
import pytest
from fastapi.routing import iter_route_contexts

from classmark.errors import InputError
from classmark.feedback import open_store
from classmark.registry import Registry
from classmark.settings import Settings
from classmark_service.app import create_app
from classmark_service.errors import ForbiddenError
from classmark_service.http.access import Access
from classmark_service.settings import ServiceSettings
from tests.service.servers import add_version, environment, problem, serving, until

ITEM = {"model": "joy", "text": "I love it", "label": "joy", "id": "access"}
ROUTES = [
    ("POST", "/predict", {"model": "joy", "text": "a"}, "predict"),
    ("POST", "/explain", {"model": "joy", "text": "a"}, "predict"),
    ("POST", "/estimate", {"model": "joy", "texts": ["a"]}, "predict"),
    ("GET", "/models", None, "predict"),
    ("GET", "/models/joy", None, "predict"),
    ("POST", "/feedback", ITEM, "feedback"),
    ("DELETE", "/feedback/joy/access", None, "feedback"),
]
PUBLIC = ["/", "/static/app.js", "/healthz", "/readyz", "/metrics", "/docs", "/openapi.json"]
FOREIGN = [
    {"Host": "site.example"},
    {"Host": "localhost.site.example"},
    {"Host": "127.0.0.1.site.example:8000"},
    {"Host": "site.example", "Origin": "http://site.example", "Sec-Fetch-Site": "same-origin"},
    {"Origin": "https://site.example"},
    {"Origin": "null"},
    {"Origin": "http://127.0.0.1:1"},
    {"Sec-Fetch-Site": "cross-site"},
    {"Sec-Fetch-Site": "same-site"},
    {"X-Forwarded-For": "192.0.2.1"},
    {"Forwarded": "for=192.0.2.1"},
    {"X-Real-IP": "192.0.2.1"},
    {"X-Forwarded-Host": "site.example"},
    {"X-Forwarded-Proto": "https"},
    {"Via": "1.1 proxy"},
]
# The socket stays on loopback, and says that it is bound to every address.
AS_IF_PUBLIC = """
import socket
from classmark_cli.main import main
from classmark_service import server
class Public(socket.socket):
    def getsockname(self):
        return "0.0.0.0", super().getsockname()[1]
listen = server._listen
server._listen = lambda host, port: Public(fileno=listen(host, port).detach())
main()
"""
PUBLIC_COMMAND = [sys.executable, "-c", AS_IF_PUBLIC, "serve"]
PROBES = ["/healthz", "/readyz", "/v2/health/live", "/v2/health/ready"]


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    keys = {
        "predict_keys": "SECRET-old, SECRET-predict,SECRET-both",
        "feedback_keys": "SECRET-feedback,SECRET-both",
        "admin_keys": "SECRET-admin",
    }
    with serving(tmp_path_factory.mktemp("keyed"), models="joy", **keys) as running:
        yield running


def test_each_route_takes_the_keys_of_its_scope(keyed):
    for scope in ("predict", "feedback", "both", "admin"):
        key = f"SECRET-{scope}"
        for headers in (
            {"Authorization": f"Bearer {key}"},
            {"Authorization": f"bearer {key}", "Host": "site.example"},
            {"X-API-Key": key, "Authorization": "Bearer of-another-service"},
        ):
            for method, path, body, need in ROUTES:
                response = keyed.client.request(method, path, json=body, headers=headers)
                if scope in (need, "both", "admin"):
                    assert response.is_success, response.text
                else:
                    assert f"CLASSMARK_{need.upper()}_KEYS" in problem(response, 403)
                assert "SECRET" not in response.text
    assert keyed.client.get("/models", headers={"X-API-Key": "SECRET-old"}).is_success


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"Authorization": "Bearer"},
        {"Authorization": "Basic SECRET-admin"},
        {"X-API-Key": ""},
        {"X-API-Key": "SECRET-admi"},
        {"X-API-Key": "SECRET-admin2"},
        {"X-API-Key": b"SECRET-\xff"},
    ],
)
def test_anything_else_gets_401(keyed, headers):
    for method, path, body, _ in ROUTES:
        response = keyed.client.request(method, path, json=body, headers=headers)
        assert "SECRET" not in problem(response, 401)
        assert response.headers["www-authenticate"].startswith("Bearer")
    assert keyed.client.head("/models", headers=headers).status_code == 401
    assert "SECRET" not in keyed.log.read_text() + keyed.client.get("/metrics").text


@pytest.mark.parametrize("path", ["/predict", "/feedback"])
def test_keys_are_checked_before_the_body(keyed, path):
    with keyed.begin("Content-Length: 100\r\nExpect: 100-continue", path) as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 401")


def test_with_keys_probes_and_docs_need_no_key_and_no_host(keyed):
    for path in PUBLIC:
        assert keyed.client.get(path, headers={"Host": "10.1.2.3"}).status_code == 200
    assert keyed.client.head("/healthz").status_code == 200


def test_openapi_gives_each_route_its_scope(keyed):
    document = keyed.client.get("/openapi.json").json()
    assert document["components"]["securitySchemes"].keys() == {"bearer", "header"}
    for path, operations in document["paths"].items():
        for operation in operations.values():
            if path in PUBLIC:
                assert "security" not in operation
            else:
                need = "feedback" if path.startswith("/feedback") else "predict"
                need = "admin" if path == "/review" else need
                assert operation["security"] == [{"bearer": [need]}, {"header": [need]}]
                assert {"401", "403"} <= operation["responses"].keys()


def test_with_no_key_local_callers_may_do_everything(server):
    own_page = {"Origin": server.url, "Sec-Fetch-Site": "same-origin"}
    for headers in ({}, own_page, {"Host": "localhost:8000"}, {"Host": "[::1]:8000"}):
        for method, path, body, _ in ROUTES:
            assert server.client.request(method, path, json=body, headers=headers).is_success


def only_predicts(server, headers):
    for method, path, body, need in ROUTES:
        response = server.client.request(method, path, json=body, headers=headers)
        if need == "predict":
            assert response.status_code == 200
        else:
            assert "CLASSMARK_FEEDBACK_KEYS" in problem(response, 403)


@pytest.fixture(scope="module")
def declared():
    """The scope of every route, by its method and path."""
    app = create_app("127.0.0.1")
    routes = iter_route_contexts(app._app.routes)
    pairs = [(method, r.path_format) for r in routes for method in r.methods - {"HEAD"}]
    return {pair: app._finder.find(*pair).scope for pair in pairs}


def test_routes_have_the_documented_scopes(declared):
    def having(scope):
        return {path for (_, path), own in declared.items() if own == scope}

    assert having("nothing") == set(PROBES)
    assert having("no key") == {"/", "/static/{name}", "/metrics", "/docs", "/openapi.json"}
    assert having("feedback") == {
        "/feedback",
        "/feedback/{model}/{id}",
        "/label-studio/{model}/webhook",
    }
    assert having("admin") == {"/review"}


@pytest.mark.parametrize("headers", FOREIGN, ids=str)
def test_with_no_key_a_foreign_request_gets_only_the_probes(server, declared, headers):
    body = {"model": "joy", "text": "a"}
    for method, template in [*declared, ("GET", "/nowhere"), ("GET", "/predict")]:
        path = re.sub("{.*?}", "joy", template)
        response = server.client.request(method, path, json=body, headers=headers)
        if path in PROBES:
            assert response.status_code == 200
        else:
            assert "_KEYS" in problem(response, 403), path


def test_a_link_from_another_site_opens_the_page_and_no_more(server):
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"}
    assert server.client.get("/", headers=link).status_code == 200
    problem(server.client.get("/models", headers=link), 403)
    problem(server.client.get("/metrics", headers=link | {"Host": "site.example"}), 403)


def test_with_no_key_another_address_serves_only_the_starters(tmp_path):
    Registry(Settings(home=tmp_path)).adopt("joy")
    with serving(tmp_path, command=PUBLIC_COMMAND, poll_seconds=0.05) as server:
        only_predicts(server, {})
        only_predicts(server, {"Host": "classmark.example"})

        add_version(tmp_path, "mine", "joy")
        add_version(tmp_path, "joy", "policy-areas")
        for version in ("mine@1", "joy@3"):
            until(lambda v=version: f"{v} is not served" in server.log.read_text())
        for model in ("mine", "mine@1", "joy@3", "joy@candidate"):
            for response in (
                server.post("/explain", model=model, text="a"),
                server.client.get(f"/models/{model}/history"),
                server.client.post(f"/sheets/code?name=a.csv&model={model}", content="text\na"),
            ):
                assert "CLASSMARK_PREDICT_WITHOUT_KEY" in problem(response, 404)
                assert "mine" not in response.text
        assert server.post("/predict", model="joy", text="a").json()["version"] == "2"
        assert server.client.get("/models/joy").json()["versions"] == ["2"]
        for path in ("/models", "/metrics", "/readyz"):
            assert "mine" not in server.client.get(path).raise_for_status().text

        # A sheet's own process must not read the registry either.
        (tmp_path / "registry/joy/versions/2/weights.npy").unlink()
        coded = server.client.post("/sheets/code?name=a.csv&model=joy", content="text\nlovely")
        assert '"version":"2"' in coded.text


@pytest.mark.parametrize("name", ["mine", "joy"])
def test_with_no_key_ones_own_model_stops_a_start_on_another_address(tmp_path, name):
    _, ref = add_version(tmp_path, name, "policy-areas")
    command, variables = [*PUBLIC_COMMAND, "--port", "0"], environment(tmp_path)
    result = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=60)
    assert result.returncode == 2
    assert str(ref) in result.stderr
    assert "CLASSMARK_PREDICT_WITHOUT_KEY=true" in result.stderr


@pytest.mark.parametrize(
    "settings",
    [
        {"command": PUBLIC_COMMAND, "predict_without_key": True},
        {"command": PUBLIC_COMMAND, "predict_keys": "KEY"},
        {"predict_without_key": True},
    ],
)
def test_a_key_or_the_setting_serves_ones_own_model_to_others(tmp_path, settings):
    add_version(tmp_path, "mine", "joy")
    with serving(tmp_path, models="joy,mine", **settings) as server:
        headers = {"Host": "site.example", "Via": "1.1 proxy", "X-API-Key": "KEY"}
        only_predicts(server, headers)
        assert server.client.get("/models/mine", headers=headers).is_success
        assert server.client.get("/metrics", headers=headers).is_success


def test_the_setting_and_a_key_contradict_each_other(monkeypatch):
    monkeypatch.setenv("CLASSMARK_PREDICT_WITHOUT_KEY", "true")
    monkeypatch.setenv("CLASSMARK_FEEDBACK_KEYS", "SECRET")
    with pytest.raises(InputError, match="CLASSMARK_PREDICT_WITHOUT_KEY: Unset"):
        ServiceSettings.read()


@pytest.mark.parametrize("key", ["", "SECRET"], ids=["no key", "a key"])
def test_a_foreign_page_is_never_sampled(tmp_path, key):
    with serving(tmp_path, models="joy", pool_sample=1, predict_keys=key) as server:
        for headers in FOREIGN:
            server.client.post(
                "/predict", json={"model": "joy", "text": "foreign"}, headers=headers
            )
        for path, model in [("/predict", "joy@production"), ("/explain", "joy"), ("/predict", "x")]:
            body = {"model": model, "text": f"{path} {model}"}
            server.client.post(path, json=body, headers={"X-API-Key": key})
    with open_store(Settings(home=tmp_path)) as store:
        assert [item.text for item in store.items("joy")] == ["/predict joy@production"]
        assert store.items("x") == []


@pytest.mark.parametrize("address", [None, "0.0.0.0", "::", "192.0.2.1"])
def test_a_public_or_unknown_address_is_closed_and_not_sampled(address):
    access, local = Access(ServiceSettings(), address), {b"host": b"localhost"}
    assert not access.check("predict", local)
    with pytest.raises(ForbiddenError, match="CLASSMARK_ADMIN_KEYS"):
        access.check("admin", local)


@pytest.mark.parametrize(("key", "status"), [("", 401), ("p", 403), ("f", 403), ("a", 200)])
def test_a_route_that_declares_nothing_needs_admin(monkeypatch, key, status):
    for scope in ("predict", "feedback", "admin"):
        monkeypatch.setenv(f"CLASSMARK_{scope.upper()}_KEYS", scope[0])
    front = create_app("127.0.0.1")
    front._app.get("/new")(lambda: "stored texts")
    client = httpx.AsyncClient(transport=httpx.ASGITransport(front), headers={"X-API-Key": key})
    for method in ("GET", "HEAD"):
        assert asyncio.run(client.request(method, "http://localhost/new")).status_code == status


@pytest.mark.parametrize("value", [",", " ", "SECRET-é"])
def test_unusable_keys_stop_the_start(monkeypatch, value):
    monkeypatch.setenv("CLASSMARK_ADMIN_KEYS", value)
    with pytest.raises(InputError, match="CLASSMARK_ADMIN_KEYS") as caught:
        ServiceSettings.read()
    assert "SECRET" not in str(caught.value)
