"""How an answer shows itself at Python's prompt and in a notebook."""

from abc import ABC, abstractmethod


class Displayed(ABC):
    """A subclass that is a dataclass needs `repr=False`, or it prints every field of every layout."""

    @abstractmethod
    def summary(self) -> str:
        """A sentence or two."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.summary()}>".replace("\N{NO-BREAK SPACE}", " ")

    def _repr_html_(self) -> str:
        # Reports are made from answers, so this is the one import that runs up the layers.
        from shardwise.reports.notebook import notebook_html

        return notebook_html(self)
