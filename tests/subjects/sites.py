"""Two subjects as the generator takes them: a pendulum, and none at all."""

from pathlib import Path

from markupsafe import Markup
from subjects import pendulum

from shardwise.explorable.subject import Subject
from shardwise_site.hooks.hook import HookRule
from shardwise_site.runtime.engine import Code, core_code
from shardwise_site.subject import ControlBar, SiteSubject

PENDULUM_PAGE = """---
title: A pendulum
formulas: {drop: L * (1 - cos(0.5))}
cases: {far: {world: moon}}
---
{swing}`Tick`. A cord of {slider}`L` swings in {live}`period`, or in {live}`far.period` on the Moon, and
drops {live}`drop`. {claim}`period rises with L`

$$T = \\formula{period}$$

:::{figure} cord
:::

:::{plot} period over L
:::
"""


def _pendulum_code():
    return Code({**core_code().start, "subjects/pendulum.py": Path(pendulum.__file__).read_bytes()})


PENDULUM_SITE = SiteSubject(
    engine=pendulum.PENDULUM,
    code=_pendulum_code,
    roles={"swing": HookRule(lambda hook, page: Markup("<em>{}</em>").format(hook.argument), "", "")},
    meanings={"L": "The length of the cord."},
    bar=ControlBar(rows=[("world", "g")], pinned=["L"]),
)
NO_SUBJECT = Subject(f"{__name__}:NO_SUBJECT")
BARE_SITE = SiteSubject(NO_SUBJECT)
