"""A subject as the generator sees it: the record that the page's worker runs, and what only a build needs."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from shardwise.explorable.scope import Scope
from shardwise.explorable.subject import Subject
from shardwise_site.runtime.engine import Code, core_code

if TYPE_CHECKING:
    from shardwise_site.hooks.hook import HookRule
    from shardwise_site.own.module import AuthorsModule


class ControlBar(NamedTuple):
    """The variables whose controls stay above the text, beside Reset and Copy link."""

    label: str = "Controls"
    rows: Sequence[Sequence[str]] = ()  # a narrow screen folds these away, behind the presets' names
    pinned: Sequence[str] = ()
    # An embedded figure has no bar, and shows these below it.
    frame_label: str = "Controls"
    in_frames: Sequence[str] = ()


class App(NamedTuple):
    """What a hook turns its whole page into. Such a page starts with the late code, and is embedded whole."""

    name: str  # of its embed, and of its folder of style sheets
    engine: Subject  # takes the place of the subject's, and brings the hook's variables
    optional_pages: Sequence[str] = ()  # a link to one of these is plain text in a site that lacks it


@dataclass(frozen=True, eq=False)
class SiteSubject:
    engine: Subject
    code: Callable[[], Code] = core_code  # must hold the module that the engine's name points to
    late_code_name: str = "rest of the engine"  # what the page calls the late code while it loads
    roles: Mapping[str, "HookRule"] = field(default_factory=dict)
    blocks: Mapping[str, "HookRule"] = field(default_factory=dict)
    meanings: Mapping[str, str] = field(default_factory=dict)  # of each symbol that math marks and defines
    bar: ControlBar = field(default_factory=ControlBar)
    # For a control that matters only in some states, the quantity that says when.
    shown_when: Mapping[str, str] = field(default_factory=dict)
    # A saved figure has no bar, so these expressions say at its foot what it shows. It takes the case.
    figure_footer: Callable[[Scope, str], Sequence[str]] = lambda scope, case: ()
    # The quantities that take longer than a frame. Values that read one wait for the end of a gesture.
    slow: Collection[str] = ()
    styles: Sequence[str] = ()  # its folders of style sheets
    first_pages: Sequence[str] = ()  # these follow the index in the menu
    author: "AuthorsModule | None" = None  # the module that an author gave as the subject

    def is_spent(self) -> bool:
        """Whether working out more states ahead of time would take too long."""
        return self.author is not None and self.author.is_spent()


# A subject may be slow to import, and a file that is past a limit should be refused before that.
SubjectLoader = Callable[[], SiteSubject]
