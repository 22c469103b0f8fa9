import zlib

import pytest

from polars_annot.core import engine


@pytest.fixture(autouse=True)
def either_engine(request, monkeypatch):
    """Tests have small frames, so half of them are made to take the path of large ones."""
    if zlib.crc32(request.node.nodeid.encode()) % 2:
        monkeypatch.setattr(engine, "SMALL_ROWS", 0)
