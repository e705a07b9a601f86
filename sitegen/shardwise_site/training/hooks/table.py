"""Tables drawn from the catalog and the definitions."""

from functools import partial

from markupsafe import Markup

from shardwise import notation
from shardwise.catalog.hardware_presets import HARDWARE_NAMES, book_hardware
from shardwise.catalog.model_presets import MODELS
from shardwise.catalog.parameters import active_params, total_params
from shardwise.chapter.presets import sizes_of
from shardwise.chapter.variables import SUPPLIED_BY, VARIABLES
from shardwise.errors import look_up
from shardwise.explorable.units import show
from shardwise_site.hooks.hook import Hook, HookRule
from shardwise_site.hooks.slider import control
from shardwise_site.math.symbols import symbol_html
from shardwise_site.output.templates import render
from shardwise_site.page import Page
from shardwise_site.training.symbols import MEANINGS

_HARDWARE_COLUMNS = SUPPLIED_BY["hardware"]
_symbol = partial(symbol_html, symbols=MEANINGS)


def _notation(page: Page) -> Markup:
    variable_of = {page.scope.subject.notation.symbol(name): name for name in VARIABLES}
    rows = [
        (
            _symbol(symbol),
            meaning,
            control(page, page.scope.name_of(variable_of[symbol])) if symbol in variable_of else "",
        )
        for symbol, meaning in MEANINGS.items()
    ]
    return render("training/notation-table.html", rows=rows)


def _models(page: Page) -> Markup:
    rows = [
        {
            "key": key,
            "model": model,
            "cells": (*sizes_of(model), total_params(model), active_params(model), model.published_params),
        }
        for key, model in MODELS.items()
    ]
    return render("training/models-table.html", rows=rows, count=notation.count, symbol=_symbol)


def _hardware(page: Page) -> Markup:
    chips = {key: book_hardware(key) for key in HARDWARE_NAMES}
    cited = [chip.sources[column].text for chip in chips.values() for column in _HARDWARE_COLUMNS]
    return render(
        "training/hardware-table.html",
        hardware=chips,
        units={column: VARIABLES[column].unit for column in _HARDWARE_COLUMNS},
        sources=list(dict.fromkeys(cited)),
        show=show,
        symbol=_symbol,
    )


_TABLES = {"notation": _notation, "models": _models, "hardware": _hardware}


def _table(hook: Hook, page: Page) -> Markup:
    return look_up("table", hook.argument, _TABLES)(page) + hook.body()


TABLE = HookRule(_table, ":::{table} models", "The table of `notation`, `models` or `hardware`.")
