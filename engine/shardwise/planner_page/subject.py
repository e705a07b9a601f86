"""The subject of a page that holds the planner: the chapter's, with the planner's variables and requests."""

from dataclasses import replace

from shardwise.chapter.subject import TRAINING
from shardwise.planner_page.controls import PlannerSession
from shardwise.planner_page.declarations import PLANNER_VARIABLES

PLANNING = replace(
    TRAINING, name=f"{__name__}:PLANNING", hook_variables=PLANNER_VARIABLES, session=PlannerSession
)
