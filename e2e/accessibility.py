"""Runs axe-core, which `make test` installs, on a page."""

from pathlib import Path

AXE = Path(__file__).resolve().parents[1] / "node_modules" / "axe-core" / "axe.min.js"


def serious_findings(page):
    """Each as its rule and the first few elements that break it."""
    # A part of the planner is greyed while it waits, which would count as poor contrast.
    page.wait_for_selector('html:is(:not([data-plan]), [data-plan="done"])', state="attached")
    page.evaluate(AXE.read_text(encoding="utf-8"))
    violations = page.evaluate("axe.run({resultTypes: ['violations']}).then(result => result.violations)")
    return [
        (violation["id"], [node["html"][:160] for node in violation["nodes"][:3]])
        for violation in violations
        if violation["impact"] in ("serious", "critical")
    ]
