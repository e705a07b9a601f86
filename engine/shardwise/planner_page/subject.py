"""The subject of a page that holds the planner: the chapter's, with the planner's variables and requests."""

from dataclasses import replace

from shardwise.planner_page.controls import PlannerSession
from shardwise.planner_page.declarations import PLANNER_VARIABLES
from shardwise.planner_page.menus import WITH_LONGER_MENUS

PLANNING = replace(
    WITH_LONGER_MENUS, name=f"{__name__}:PLANNING", hook_variables=PLANNER_VARIABLES, session=PlannerSession
)
