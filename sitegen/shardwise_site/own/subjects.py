"""Gives each page the subject that its front matter chooses."""

from collections.abc import Hashable
from pathlib import Path

from shardwise_site.own.choice import NONE, SubjectChoice
from shardwise_site.runtime.engine import ENGINE, OWN_PATH, Code, core_code, engine_files, files_under
from shardwise_site.subject import SiteSubject, SubjectLoader


def _own_site(choice: SubjectChoice, folder: Path) -> SiteSubject:
    # Imported late, so that a site on the built-in subject does not wait for these.
    from shardwise.explorable.own.subject import no_module, own_subject
    from shardwise_site.hooks.drawing import DRAWING
    from shardwise_site.own.module import AuthorsModule

    author = AuthorsModule(choice, folder) if choice.module else None

    def code() -> Code:
        start = {**core_code().start, **files_under(engine_files(ENGINE), (OWN_PATH,))}
        return Code(start, own=author.code if author else None)

    engine = own_subject(author.module if author else no_module())
    return SiteSubject(engine, code, blocks={"figure": DRAWING}, styles=("own",), author=author)


class Subjects:
    """Pages that choose alike share one subject, and so one download."""

    def __init__(self, folder: Path, load_built_in: SubjectLoader) -> None:
        self._folder, self._load_built_in = folder, load_built_in
        self._made: dict[Hashable, SiteSubject] = {}

    def chosen_by(self, choice: SubjectChoice) -> SiteSubject:
        if not choice.module and choice.word != NONE:
            return self._load_built_in()
        files = frozenset((file.text, file.place.file.parent) for file in choice.files)
        key = choice.module and (choice.module, frozenset(one.text for one in choice.packages), files)
        if key not in self._made:
            self._made[key] = _own_site(choice, self._folder)
        return self._made[key]
