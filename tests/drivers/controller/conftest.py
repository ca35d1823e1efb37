import pytest

from tests.support.local_operator import Terms, installed_chart


@pytest.fixture(scope="session")
def api():
    with installed_chart() as server:
        yield server


@pytest.fixture
def terms(api):
    with Terms() as made:
        yield made
