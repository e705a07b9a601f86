"""Real sliders on the real chapter, against bounds worked out by hand."""

import pytest
from playwright.sync_api import expect
from reader import PHONE

FSDP = "fsdp.compute_bound"
WATCH_THE_ENGINE = """() => {
  const post = Worker.prototype.postMessage;
  const watch = {calls: []};
  Worker.prototype.postMessage = function (message, ...rest) {
    const call = {rehearse: JSON.parse(message.request ?? "{}").rehearse};
    if (message.request) watch.calls.push(call);
    this.addEventListener("message", ({data}) => { call.isOver ||= data.id === message.id; });
    post.call(this, message, ...rest);
  };
  // Every step then counts as quick.
  performance.now = () => 0;
  watch.end = () => {
    Worker.prototype.postMessage = post;
    delete performance.now;
  };
  return watch;
}"""
# The press is in the same task as the check, and no message from the worker can come before its outcome.
PRESS_ONCE_FORESEEN = """([watch, key]) => {
  const rehearsed = watch.calls.slice(-2).filter((call) => call.rehearse && call.isOver);
  if (rehearsed.length < 2 || !document.getElementById("sw-late-code").hidden) return false;
  const tokens = document.querySelector('[data-out="mixed.tokens"]');
  const before = tokens.dataset.value;
  const send = (type) => document.activeElement.dispatchEvent(new KeyboardEvent(type, {key, bubbles: true}));
  send("keydown");
  return Promise.resolve().then(() => {
    const outcome = tokens.dataset.value === before ? "later" : "at once";
    send("keyup");
    return outcome;
  });
}"""


def test_keys_give_fsdp_three_axes(reader):
    reader.shows("fsdp.floor", "2,550")
    reader.control("axes").focus()
    reader.page.keyboard.press("ArrowUp")
    reader.shows("fsdp.floor", "1,275")
    reader.page.keyboard.press("ArrowRight")
    reader.shows("fsdp.floor", "850")
    expect(reader.out("fsdp.floor")).to_have_attribute("data-value", "850")


def test_dragging_the_batch_flips_the_verdict(reader):
    # 512 chips need 512 × 2,550 = 1,305,600 tokens. The stops below 2M are 1.5M and 1.2M.
    reader.drag(reader.control("B", "main"), -10)
    expect(reader.control("B")).to_have_text("1.5M")
    reader.settle()
    reader.shows(FSDP, "compute-bound")
    reader.drag(reader.control("B", "main"), -10)
    reader.shows(FSDP, "communication-bound")
    reader.shows("dp.tokens", "2,344")
    # All 4,096 chips need 850 tokens each and get 293, so 97.73 days become 284.
    expect(reader.drawing("stakes").locator('[data-scheme="fsdp"]')).to_contain_text("284")


def test_what_is_on_the_screen_follows_while_the_key_is_still_down(reader):
    reader.bring(reader.out("dp.tokens"))
    reader.control("B").focus()
    reader.page.keyboard.down("ArrowUp")
    reader.shows("dp.tokens", "4,883")
    reader.bring(reader.out("pipeline.hop_bytes"))
    reader.shows("pipeline.hop_bytes", "5.12 GB")  # 2 × 2.5M × 8,192 / 8
    reader.figure("batch-sweep")
    expect(reader.control("B", '[data-figure="batch-sweep"]')).to_have_text("2.5M")
    reader.page.keyboard.up("ArrowUp")
    reader.shows("memory.checkpoints", "26.2 TB")
    assert set(reader.page.locator('[data-var="B"]').all_text_contents()) == {"2.5M"}


def test_the_verdict_turns_at_the_floor_exactly(reader):
    reader.type("B", "1,305,599")
    reader.shows(FSDP, "communication-bound")
    reader.type("B", "1,305,600")
    reader.shows(FSDP, "compute-bound")


def test_the_expert_penalty(reader):
    reader.control("model").select_option("gpt-oss-120b")
    reader.control("hardware").select_option("h100")
    reader.shows("fsdp.floor", "79,200")


def test_the_tp_limit_follows_the_width_and_the_link_but_not_the_batch(reader):
    for batch, tokens in (("100k", "195"), ("1e9", "1.95M")):
        reader.type("B", batch)
        reader.shows("dp.tokens", tokens)
        reader.shows("tp.max_degree", "11.2")
    reader.type("F", "51000")
    reader.shows("tp.max_degree", "20")
    reader.type("W_ici", "90 GB/s")
    reader.shows("tp.max_degree", "10")
    reader.shows("fsdp.floor", "5,100")


def test_width_and_depth_move_the_memory_and_not_the_floor(reader):
    # 2·L·B·(D + 2F), with D 8,192, F 28,672, L 80 and B 2M.
    reader.shows("memory.checkpoints", "21 TB")
    reader.drag(reader.control("L"), -400)
    reader.shows("memory.checkpoints", "10.5 TB")
    reader.drag(reader.control("D"), 40)
    expect(reader.control("D")).to_have_text("16,384")
    reader.shows("memory.checkpoints", "11.8 TB")
    reader.shows("fsdp.floor", "2,550")


def test_measured_numbers(reader):
    reader.control("hardware").select_option("h100")
    reader.shows("fsdp.floor", "2,475")
    reader.page.locator(".bar").get_by_role("radio", name="measured").check()
    reader.shows("fsdp.floor", "2,126")


@pytest.mark.parametrize(
    ("text", "value"),
    [("4M", 4e6), ("4m", 4e6), ("4e6", 4e6), ("4,194,304", 2**22), ("4 194 304", 2**22), ("", 2e6)],
)
def test_typing(reader, text, value):
    reader.visit("B=1000")
    reader.type("B", text)
    expect(reader.out("dp.tokens")).to_have_attribute("data-value", f"{value / 512:g}")


@pytest.mark.parametrize(
    ("link", "name", "text", "cause", "kept"),
    [
        ("", "B", "1,5M", "ambiguous", "2M"),
        ("", "B", "0", "goes from 1", "2M"),
        ("", "W_ici", "90 gb/s", "bits or bytes", "180 GB/s"),
        ("", "k", "2", "holds only E = 1", "1"),
        ("hardware=tpu-v5e", "axes", "3", "only 2 axes", "1"),
    ],
)
def test_refused_input_is_explained_beside_its_control(reader, link, name, text, cause, kept):
    reader.visit(link)
    reader.type(name, text)
    message, control = reader.page.locator("#sw-message"), reader.control(name)
    expect(message).to_contain_text(cause)
    expect(control).to_have_text(kept)
    assert abs(message.bounding_box()["y"] - control.bounding_box()["y"]) < 100
    assert reader.fragment().lstrip("#") == link


def test_more_chips_than_experts_is_explained(reader):
    reader.visit("model=mixtral-8x7b")
    reader.type("EP", "16")
    expect(reader.page.locator("#sw-message")).to_contain_text("only 8 routed experts")
    reader.shows("ep.comms_time", "n/a")


def test_reset_restores_numbers_and_keeps_presets(reader):
    reset = reader.page.locator("#sw-reset")
    reader.control("model").select_option("gemma-7b")
    reader.settle()
    expect(reset).to_have_attribute("aria-disabled", "true")
    reader.type("F", "1024")
    expect(reader.control("model").locator("option:checked")).to_have_text("Gemma 7B (custom)")
    expect(reset).to_have_attribute("aria-disabled", "false")
    reset.click()
    expect(reader.control("F")).to_have_text("24,576")
    expect(reader.control("model")).to_have_value("gemma-7b")
    expect(reset).to_have_attribute("aria-disabled", "true")


def test_using_the_bar_does_not_scroll_the_page(reader):
    heading = reader.page.locator("#tensor-parallelism")
    reader.bring(heading)
    top = heading.bounding_box()["y"]
    reader.control("F").focus()
    reader.page.keyboard.type("51000\n")
    reader.shows("tp.max_degree", "20")
    assert heading.bounding_box()["y"] == pytest.approx(top, abs=40)


def test_a_thumb_can_unfold_the_bar_and_drag(open_reader, site):
    phone = open_reader(site, **PHONE)
    expect(phone.page.locator('.bar [data-var="D"]')).to_be_hidden()
    for button in ("Reset", "Copy link"):
        expect(phone.page.get_by_role("button", name=button, exact=True)).to_be_in_viewport(ratio=1)
    assert phone.page.locator(".bar").bounding_box()["height"] < 60, "in one row"
    phone.page.locator(".bar-toggle").tap()
    box = phone.page.locator('.bar [data-var="B"]').bounding_box()
    assert min(box["width"], box["height"]) >= 40
    expect(phone.page.locator('.bar [data-var="D"]')).to_be_visible()

    touch = phone.page.context.new_cdp_session(phone.page)
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    for kind, dx in (("touchStart", 0), *(("touchMove", dx) for dx in (-10, -20, -30))):
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x + dx, "y": y}]})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    expect(phone.control("B")).to_have_text("1M")
    phone.shows(FSDP, "communication-bound")


def test_an_arrow_key_that_was_foreseen_is_answered_within_its_own_event(reader):
    page, batch, tokens = reader.page, reader.control("B", ".bar"), reader.out("mixed.tokens")
    reader.bring(tokens)
    before = tokens.get_attribute("data-value")
    batch.focus()
    watch = page.evaluate_handle(WATCH_THE_ENGINE)
    # The page rehearses only after a quick step, and times one that is answered with the key still down.
    page.keyboard.down("ArrowUp")
    reader.settle()
    page.keyboard.up("ArrowUp")
    outcomes = [
        page.wait_for_function(PRESS_ONCE_FORESEEN, arg=[watch, key]).json_value()
        for key in ("ArrowUp", "ArrowDown", "ArrowDown")
    ]
    watch.evaluate("(watch) => watch.end()")
    assert outcomes == ["at once"] * 3
    reader.settle()
    expect(tokens).to_have_attribute("data-value", before)
    assert reader.fragment() == ""
