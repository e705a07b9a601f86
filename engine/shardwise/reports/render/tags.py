"""HTML from small functions. A plain string is always text, so a model's name cannot become markup."""

from shardwise.explorable.drawing.canvas import escape
from shardwise.job.sentence import JobKey, Sentence
from shardwise.reports.render.labels import label


class Html(str):
    """Markup that is safe as it stands."""

    __slots__ = ()


def _markup(child: str | None) -> str:
    if isinstance(child, Html):
        return child
    if isinstance(child, Sentence):
        return joined(*child.parts)
    return escape(label(child) if isinstance(child, JobKey) else child or "")


def joined(*children: str | None) -> Html:
    """A job's keys become the labels of the page's controls."""
    return Html("".join(map(_markup, children)))


def tag(name: str, /, *children: str | None, **attributes: object) -> Html:
    """`name` may carry classes, as in "p.small". An attribute that is None is left out."""
    name, _, classes = name.partition(".")
    given = {"class": classes.replace(".", " ") or None, **attributes}
    written = (
        f' {key.replace("_", "-")}="{escape(str(value))}"'
        for key, value in given.items()
        if value is not None
    )
    return Html(f"<{name}{''.join(written)}>{joined(*children)}</{name}>")


def void_tag(name: str, /, **attributes: object) -> Html:
    """An element that has no content, such as an input."""
    return Html(tag(name, **attributes).removesuffix(f"></{name}>") + "/>")
