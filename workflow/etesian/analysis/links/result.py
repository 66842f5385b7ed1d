"""A link's tables and maps, and the classification that they are of."""

from etesian.analysis.patterns.result import Patterns
from etesian.analysis.result import Result


class Link(Result):
    @property
    def chosen(self) -> str:
        """The name of the classification; of a sweep, that of the best."""
        return self.datasets["maps"].attrs["patterns"]

    @property
    def patterns(self) -> Patterns:
        return self.inputs["patterns"][self.chosen]

    def applied_with(self) -> list[tuple[str, str]]:
        return [("patterns", self.chosen)]
