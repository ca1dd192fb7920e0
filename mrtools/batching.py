"""Groups a stream of items into batches."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")


def iter_batches(
    items: Iterable[Item], batch_size: int, get_size: Callable[[Item], int] | None = None
) -> Iterator[list[Item]]:
    """Yield lists of `batch_size` items, the last of which can be smaller.

    With `get_size`, a list ends at the item that brings its total size up to `batch_size`.
    """
    iterator = iter(items)
    if get_size is None:
        while batch := list(islice(iterator, batch_size)):
            yield batch
        return
    batch, total_size = [], 0
    for item in iterator:
        batch.append(item)
        total_size += get_size(item)
        if total_size >= batch_size:
            yield batch
            batch, total_size = [], 0
    if batch:
        yield batch
