import warnings

import pytest

from hierarchy_ppl.readers import load_world


@pytest.fixture(scope="session")
def save(tmp_path_factory):
    """Write text or bytes to a file, exactly as given."""
    folder = tmp_path_factory.mktemp("readers")

    def write(name, content):
        path = folder / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture(scope="session")
def load():
    """A world, and its warnings as lines of text."""

    def read(source, **options):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            world = load_world(source, **options)
        return world, "\n".join(str(warning.message) for warning in caught)

    return read
