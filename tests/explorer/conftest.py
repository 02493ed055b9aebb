"""One browser for all the explorer's tests, and one page for each posterior."""

from functools import cache

import pytest
from browser import ExplorerPage, start_chromium


@pytest.fixture(scope="session")
def chromium():
    with start_chromium() as driver:
        yield driver


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    @cache
    def page_of(posterior):
        posterior.explore().save(path := tmp_path_factory.mktemp("page") / "explore.html")
        return path

    return page_of


@pytest.fixture
def is_narrow():
    return False


@pytest.fixture
def explore(chromium, saved, is_narrow):
    def opened(posterior, path=None):
        return ExplorerPage(chromium, path or saved(posterior), posterior.world, is_narrow)

    yield opened
    assert not chromium.get_log("browser")  # no error, and nothing that the page's policy blocked
