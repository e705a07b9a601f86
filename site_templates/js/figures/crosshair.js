/** Shows the engine's readout for the place in a chart that is pointed at, touched or reached by arrow keys. */

import { element } from "../text/tips.js";
import { describeSlider, keepOverlays, nearest, percent, pointerIn, stepsOf } from "./overlay.js";

const REACH = 8;
const GAP_PX = 12;
const STICKY_BAR_PX = 64;

/** @typedef {import("./overlay.js").Overlay & {index?: number}} Crosshair */

/** @param {Crosshair} crosshair */
function rowsOf({ spec, index }) {
  const values = spec.rows[index][3];
  return spec.series.map(([name, colour], at) => [name, colour, values[at]]).filter((row) => row[2]);
}

/** @param {Crosshair} crosshair */
function describe(crosshair) {
  const { control, spec, index } = crosshair;
  const title = control.closest("figure")?.getAttribute("aria-label") ?? "the chart";
  const said = rowsOf(crosshair).map(([name, , value]) => `${name} ${value}`.trim());
  const text = `${spec.rows[index][2]}: ${said.join(", ")}`;
  describeSlider(control, { name: `Read values from: ${title}`, text, index, count: spec.rows.length });
}

/**
 * Beside the crosshair where there is room, and otherwise clear of the plot, so that it hides no dot.
 * @param {Crosshair} crosshair
 * @param {HTMLElement} readout
 * @param {[number, number]} at the crosshair's place, as shares of the plot
 */
function placeReadout({ control, svg, spec }, readout, [across, down]) {
  const [plot, drawing] = [control.getBoundingClientRect(), svg.getBoundingClientRect()];
  const { offsetWidth: width, offsetHeight: height } = readout;
  const [x, y] = [across * plot.width, down * plot.height];
  const [least, most] = [drawing.left - plot.left, drawing.right - plot.left - width];
  const sides = [x + GAP_PX, x - GAP_PX - width].filter((left) => left >= least && left <= most);
  const beside = spec.pick === "y" ? undefined : sides.at(across < 0.5 ? 0 : -1);
  const outside = plot.top - height > STICKY_BAR_PX ? -height - 4 : plot.height + 4;
  const byThePoint = down < 0.5 ? y + GAP_PX : y - GAP_PX - height;
  const top = spec.pick !== "x" ? byThePoint : beside === undefined ? outside : 4;
  readout.style.left = `${beside ?? Math.max(least, Math.min(x - width / 2, most))}px`;
  readout.style.top = `${top}px`;
}

/** @param {Crosshair} crosshair */
function paint(crosshair) {
  const { control, spec, index } = crosshair;
  const [left, top, right, bottom] = spec.box;
  const [x, y, heading, , dots] = spec.rows[index];
  const mark = (className, position) => {
    const made = element("span", className);
    if (spec.pick !== "y") made.style.left = percent(x - left, right - left);
    if (position !== null) made.style.top = percent(position - top, bottom - top);
    return made;
  };
  const cells = rowsOf(crosshair).flatMap(([name, colour, value]) => [
    element("span", colour, name),
    element("span", "", value),
  ]);
  const readout = element("div", "readout", element("strong", "", heading), ...cells);
  control.replaceChildren(
    mark(spec.pick === "xy" ? "crosshair-dot" : "crosshair-rule", spec.pick === "x" ? null : y),
    ...dots.flatMap((dot, at) =>
      dot === null ? [] : [mark(`crosshair-dot ${spec.series[at % spec.series.length][1]}`, dot)],
    ),
    readout,
  );
  placeReadout(crosshair, readout, [(x - left) / (right - left), (y - top) / (bottom - top)]);
}

/** Serves every `.drawing` on the page. One that is added or replaced later must fire "redrawn". */
export function startCrosshairs() {
  /** @type {Crosshair | null} */
  let shown = null;

  const hide = () => {
    shown?.control.replaceChildren();
    shown = null;
  };
  const show = (crosshair, index) => {
    if (shown === crosshair && crosshair.index === index) return;
    hide();
    shown = crosshair;
    crosshair.index = Math.max(0, Math.min(index, crosshair.spec.rows.length - 1));
    describe(crosshair);
    paint(crosshair);
  };
  const crosshairOf = keepOverlays("readout", "crosshair", (crosshair) => {
    const { control, spec, view } = crosshair;
    const [left, top, right, bottom] = spec.box;
    const [across, down] = [(x) => percent(x, view.width), (y) => percent(y, view.height)];
    control.style.inset = `${down(top)} ${across(view.width - right)} ${down(view.height - bottom)} ${across(left)}`;
    control.dataset.pick = spec.pick;
    crosshair.index = shown === crosshair ? Math.min(crosshair.index, spec.rows.length - 1) : spec.start;
    describe(crosshair);
    if (shown === crosshair) paint(crosshair);
  });

  const follow = (event) => {
    const crosshair = event.target.closest?.(".handle, [data-sym]") ? null : crosshairOf(event.target);
    if (crosshair) {
      const [x, y] = pointerIn(crosshair, event);
      const { box, pick, rows } = crosshair.spec;
      const distance = (row) => Math.hypot(pick === "y" ? 0 : row[0] - x, pick === "x" ? 0 : row[1] - y);
      if (x > box[0] - REACH && x < box[2] + REACH && y > box[1] - REACH && y < box[3] + REACH)
        return show(crosshair, nearest(rows, distance));
    }
    if (shown?.control !== document.activeElement) hide();
  };
  document.addEventListener("pointermove", follow);
  document.addEventListener("pointerdown", follow);
  document.addEventListener("pointercancel", hide);
  // A finger's readout stays until the next touch, since the finger was covering the chart.
  document.documentElement.addEventListener(
    "pointerleave",
    (event) => event.pointerType === "touch" || hide(),
  );

  const focused = (event) => event.target.matches?.(".crosshair") && crosshairOf(event.target);
  document.addEventListener("focusin", (event) => {
    const crosshair = focused(event);
    if (crosshair) show(crosshair, crosshair.index);
  });
  document.addEventListener("focusout", (event) => focused(event) === shown && hide());
  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape") hide();
    const [crosshair, steps] = [focused(event), stepsOf(event)];
    if (!crosshair || !steps) return;
    event.preventDefault();
    const downTheRows = crosshair.spec.pick === "y" && /Up|Down/.test(event.key);
    show(crosshair, crosshair.index + (downTheRows ? -steps : steps));
  });
}
