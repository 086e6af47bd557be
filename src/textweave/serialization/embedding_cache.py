"""A disk cache of embeddings, keyed by hashes of the encoder's weights and of the text.

Only training uses the cache, so prediction stores nothing about its texts.
"""

import hashlib
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from contextvars import ContextVar

import numpy as np

from textweave.runtime.files import get_cache_directory
from textweave.runtime.progress import report_progress

_MAX_ENTRIES = 1_000_000  # The oldest entries are evicted first.
_BATCH_SIZE = 2048  # Texts per transaction
_INITIAL_BATCH_ENDS = (4, 16, 64, 256)  # Small batches give an early time estimate.
_is_enabled: ContextVar[bool] = ContextVar("embedding_cache", default=False)


@contextmanager
def enable_embedding_cache() -> Iterator[None]:
    token = _is_enabled.set(True)
    try:
        yield
    finally:
        _is_enabled.reset(token)


def get_cached_embeddings(
    texts: list[str],
    get_encoder_key: Callable[[], bytes],
    encode: Callable[[list[str]], np.ndarray],
) -> np.ndarray:
    """Each batch is stored once it is encoded, so an interrupted run can reuse it."""
    with _open_database() as database:
        salt = get_encoder_key() if database else b""
        keys = {
            text: hashlib.blake2b(text.encode(errors="replace"), key=salt, digest_size=16).digest()
            for text in texts
        }
        embeddings = {
            text: vector
            for text, key in keys.items()
            if (vector := _read_embedding(database, key)) is not None
        }
        missing_texts = [text for text in keys if text not in embeddings]
        batch_ends = [*_INITIAL_BATCH_ENDS, *range(_BATCH_SIZE, len(missing_texts), _BATCH_SIZE)]
        for batch in np.split(np.array(missing_texts, object), batch_ends):
            if len(batch):
                encoded = dict(zip(batch, encode(batch.tolist()), strict=True))
                _write_embeddings(
                    database, [(keys[text], vector.tobytes()) for text, vector in encoded.items()]
                )
                embeddings |= encoded
                report_progress("Encoding", len(embeddings), len(keys))
    return np.stack([embeddings[text] for text in texts])


@contextmanager
def _open_database() -> Iterator[sqlite3.Connection | None]:
    database = None
    if _is_enabled.get() and (directory := get_cache_directory()):
        with suppress(sqlite3.Error):
            database = sqlite3.connect(directory / "vectors.sqlite", timeout=30)
            database.execute("create table if not exists vectors (key blob unique, vector blob)")
    with closing(database) if database else nullcontext():
        yield database


def _read_embedding(database: sqlite3.Connection | None, key: bytes) -> np.ndarray | None:
    with suppress(sqlite3.Error):
        if database and (
            row := database.execute("select vector from vectors where key = ?", [key]).fetchone()
        ):
            return np.frombuffer(row[0], np.float32)
    return None


def _write_embeddings(database: sqlite3.Connection | None, rows: list[tuple[bytes, bytes]]) -> None:
    if database:
        with suppress(sqlite3.Error), database:
            database.executemany("insert or ignore into vectors values (?, ?)", rows)
            database.execute(
                "delete from vectors where rowid <= (select max(rowid) from vectors) - ?",
                [_MAX_ENTRIES],
            )
