"""The parts of the chapter that a reader works: the layer's tick boxes, the steps of memory, the problems."""

from playwright.sync_api import expect
from reader import PHONE


def test_ticking_operators_trades_bytes_for_flops(reader):
    layer = reader.drawing("layer-memory")
    up = reader.figure("layer-memory").get_by_role("button", name="Recompute up projection")
    expect(up).to_have_attribute("aria-pressed", "false")
    up.click()
    # 2 bytes × 8,192 tokens × 57,344 / 8 is 117 MB of the 189 that the cheap operators leave.
    expect(layer.locator("[data-total]")).to_have_text("71.3 MB of 281 MB")
    expect(layer.locator("[data-paid]")).to_have_text("+17%")
    assert "mlp_up" in reader.fragment()
    expect(up).to_be_focused()
    reader.page.keyboard.press("Space")
    expect(layer.locator("[data-total]")).to_have_text("189 MB of 281 MB")
    reader.figure("layer-memory").get_by_role("radio", name="Recompute all").check()
    expect(up).to_have_attribute("aria-pressed", "true")


def test_stepping_from_an_unsharded_model_to_one_that_fits(reader):
    figure = reader.figure("fit")
    drawing = figure.locator(".drawing > svg").locator("visible=true")
    for words in ("deals them out", "4 of a layer’s 256", "1/16 of the layers", "Norms and", "one byte"):
        figure.get_by_role("button", name="Next").click()
        expect(drawing).to_contain_text(words)
    expect(figure.get_by_role("button", name="fp8")).to_have_attribute("aria-pressed", "true")
    figure.get_by_role("button", name="Restart").click()
    expect(drawing).to_contain_text("holds the whole model")


def test_the_steps_follow_the_readers_own_model(reader):
    reader.visit("model=qwen3-235b&hardware=b200")
    reader.bring(reader.control("followed"))
    reader.control("followed").select_option("yours")
    own = reader.page.locator('figure[data-figure="fit"]:not([data-case])')
    expect(own.locator(".drawing > svg").first).to_contain_text("Experts, EP 8")
    own.get_by_role("button", name="Experts").click()
    expect(own.locator(".drawing > svg").first).to_contain_text("16 of a layer’s 128")


def test_a_problem_is_marked_and_its_hints_come_one_at_a_time(reader):
    problem = reader.page.locator(".problem").first
    status = problem.get_by_role("status")
    reader.type("p1.guess", "512")
    expect(status).to_contain_text("✓ Solved with 49.2 TB of HBM. Par is 42.1 TB", use_inner_text=True)
    expect(problem.get_by_role("img", name="Met:", exact=True)).to_be_visible()
    reader.type("p1.guess", "439")
    expect(status).to_contain_text("✓ Solved at par", use_inner_text=True)
    reader.type("p1.guess", "438")
    expect(status).to_contain_text("Not solved yet", use_inner_text=True)
    expect(problem.get_by_text("Another hint")).to_be_hidden()
    reader.settle()
    problem.get_by_text("Hint", exact=True).click()
    expect(problem.get_by_text("Another hint")).to_be_visible()


def test_a_problem_reads_whole_without_scripts(open_reader, site):
    problem = open_reader(site, wait=False, java_script_enabled=False, **PHONE).page.locator(".problem").last
    problem.scroll_into_view_if_needed()
    expect(problem.get_by_role("status")).to_contain_text("Par is 7.22 s a step", use_inner_text=True)
    problem.get_by_text("Answer", exact=True).click()
    expect(problem.get_by_text("DP 16 × TP 8 × PP 2")).to_be_visible()
