import pytest

from tests.service.servers import serving


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One worker with the starter models and default settings. Leave its registry alone."""
    with serving(tmp_path_factory.mktemp("server")) as running:
        yield running
