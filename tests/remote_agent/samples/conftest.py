import pytest

from tests.support.samples import Reader, write


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run" / "out.jsonl"


@pytest.fixture
def read(path):
    """Writes records or bytes to a file, and reads it through."""
    return lambda records, **options: Reader(write(path, records), **options).look()
