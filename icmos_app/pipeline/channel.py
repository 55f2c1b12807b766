"""The bounded queue between two stages."""

from collections import deque
from collections.abc import Iterator
from threading import Condition
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Channel(Generic[Item]):
    """When it is full, a `lossy` one drops its oldest item, and any other makes the sender wait."""

    def __init__(self, capacity: int, lossy: bool) -> None:
        self.dropped = 0
        self._capacity, self._lossy = capacity, lossy
        self._items: deque[Item] = deque()
        self._changed = Condition()
        self._closed = False

    def put(self, item: Item) -> None:
        with self._changed:
            self._changed.wait_for(
                lambda: self._lossy or self._closed or len(self._items) < self._capacity
            )
            if self._closed:
                return
            if len(self._items) == self._capacity:
                self._items.popleft()
                self.dropped += 1
            self._items.append(item)
            self._changed.notify_all()

    def take(self) -> Item | None:
        """Return the oldest item without waiting, if there is one."""
        with self._changed:
            self._changed.notify_all()
            return self._items.popleft() if self._items else None

    def __iter__(self) -> Iterator[Item]:
        """Wait for each item, until the channel is closed and empty."""
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._items or self._closed)
                item = self.take()
            if item is None:
                return
            yield item

    def close(self, discard: bool = False) -> None:
        with self._changed:
            self._closed = True
            if discard:
                self._items.clear()
            self._changed.notify_all()
