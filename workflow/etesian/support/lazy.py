"""A mapping whose values are made once, on use."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any


class LazyMapping[T](Mapping[str, T]):
    def __init__(self, makers: Mapping[str, Callable[[], T]]) -> None:
        self._makers = makers
        self._made: dict[str, T] = {}

    def __getitem__(self, name: str) -> T:
        if name not in self._made:
            self._made[name] = self._makers[name]()
        return self._made[name]

    def __contains__(self, name: object) -> bool:
        return name in self._makers

    def __iter__(self) -> Iterator[str]:
        return iter(self._makers)

    def __len__(self) -> int:
        return len(self._makers)

    def __repr__(self) -> str:
        return f"<{', '.join(self)}>"


class LazySequence[T](Sequence[T]):
    """Makes an item each time that it is asked for."""

    def __init__(self, make: Callable[[int], T], length: int) -> None:
        self.make, self.length = make, length

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, number: Any) -> Any:
        return self.make(range(self.length)[number])
