"""Measures drawings in a real browser, with the site's fonts and styles, and says what is wrong with them."""

LEAST_FONT_PX = 11
MOST_HEIGHT = 900
MOST_ELEMENTS = 600
MOST_BYTES = 60_000

_FAULTS = r"""
async ({drawings, limits}) => {
  await Promise.all(["400", "600"].map(weight => document.fonts.load(`${weight} 13px "Shardwise Sans"`)));
  const shown = () => [...document.querySelectorAll(".drawing > svg")].filter(svg => svg.checkVisibility());

  function faultsOf(svg) {
    const faults = [];
    const frame = svg.getBoundingClientRect();
    const zoom = frame.width / svg.viewBox.baseVal.width;
    const texts = [];
    for (const text of svg.querySelectorAll("text")) {
      const words = text.textContent.trim();
      if (!words || !text.checkVisibility({visibilityProperty: true, opacityProperty: true})) continue;
      const sizes = [text, ...text.querySelectorAll("tspan")].map(
        part => parseFloat(getComputedStyle(part).fontSize) * zoom);
      if (Math.min(...sizes) < limits.font) faults.push(`"${words}" is ${Math.min(...sizes).toFixed(1)} px`);
      // The line box has air over the capitals, which may overlap.
      const {left, right, top, bottom} = text.getBoundingClientRect();
      const box = {words, left, right, top: top + 0.2 * sizes[0], bottom: bottom - 0.05 * sizes[0]};
      if (left < frame.left - 1 || right > frame.right + 1 || box.top < frame.top - 1
          || box.bottom > frame.bottom + 1) faults.push(`"${words}" leaves the canvas`);
      for (const other of texts) {
        const across = Math.min(right, other.right) - Math.max(left, other.left);
        const down = Math.min(box.bottom, other.bottom) - Math.max(box.top, other.top);
        if (across > 0.5 && down > 0.5) faults.push(`"${words}" overlaps "${other.words}"`);
      }
      texts.push(box);
    }
    const markup = svg.outerHTML;
    const sizes = {
      height: svg.viewBox.baseVal.height, elements: svg.querySelectorAll("*").length, bytes: markup.length};
    for (const [name, size] of Object.entries(sizes))
      if (size > limits[name]) faults.push(`${name}: ${size} is over ${limits[name]}`);
    const broken = /(?<![A-Za-z]{2})(nan|NaN|inf|Infinity(?! Fabric)|None|undefined)(?![a-z])/.exec(markup);
    if (broken) faults.push(`holds "${broken[0]}"`);
    if (!svg.getAttribute("aria-label")) faults.push("has no text alternative");
    if (svg.querySelector("[id]")) faults.push("has an id");
    return faults;
  }

  if (!drawings) {
    const nameOf = svg => svg.closest("[data-figure]")?.dataset.figure ?? "drawing";
    return shown().flatMap(svg => faultsOf(svg).map(fault => `${nameOf(svg)}: ${fault}`));
  }
  const stage = document.createElement("div");
  stage.className = "drawing";
  stage.style.cssText = "position: fixed; top: 0; left: 0; contain: strict; height: 100px";
  document.body.append(stage);
  const faults = drawings.flatMap(([name, markup, width]) => {
    stage.innerHTML = markup;
    stage.style.width = `${width ?? stage.firstElementChild.viewBox.baseVal.width}px`;
    return faultsOf(stage.firstElementChild).map(fault => `${name}: ${fault}`);
  });
  stage.remove();
  return faults;
}
"""
_LIMITS = {"font": LEAST_FONT_PX, "height": MOST_HEIGHT, "elements": MOST_ELEMENTS, "bytes": MOST_BYTES}


def faults_in(page, drawings, width=None):
    """The faults of `drawings`, SVG markup by name, when shown `width` pixels wide (by default, as drawn).

    `page` is any page of a built site; its engine need not be running.
    """
    listed = [[name, svg, width] for name, svg in drawings.items()]
    return page.evaluate(_FAULTS, {"drawings": listed, "limits": _LIMITS})


def faults_on(page):
    """The faults of the drawings that `page` shows now."""
    return page.evaluate(_FAULTS, {"drawings": None, "limits": _LIMITS})
