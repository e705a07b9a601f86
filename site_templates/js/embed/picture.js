/** A figure as an SVG file that needs no style sheet, script or font. */

const SVG = "http://www.w3.org/2000/svg";
const FONTS = "Inter, Helvetica, Arial, 'Liberation Sans', sans-serif";
const MARGIN = 14;
const LINE = 18;
const CHARACTER_PX = 7;
const INHERITED = [
  ...["fill", "fill-opacity", "fill-rule", "paint-order", "visibility"],
  ...["stroke", "stroke-width", "stroke-opacity", "stroke-dasharray", "stroke-linecap", "stroke-linejoin"],
  ...["font-size", "font-weight", "font-style", "text-anchor", "dominant-baseline"],
];

/**
 * Other programs know neither color-mix() nor color(), so a colour is read back from a pixel.
 * @returns {(colour: string) => string}
 */
function colourReader() {
  const pixel = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  return (colour) => {
    if (/^(none$|rgb\(|url\()/.test(colour)) return colour;
    pixel.clearRect(0, 0, 1, 1);
    pixel.fillStyle = colour;
    pixel.fillRect(0, 0, 1, 1);
    const [red, green, blue, alpha] = pixel.getImageData(0, 0, 1, 1).data;
    if (!alpha) return "none";
    return alpha < 255
      ? `rgba(${red}, ${green}, ${blue}, ${(alpha / 255).toFixed(3)})`
      : `rgb(${red}, ${green}, ${blue})`;
  };
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {...(Node | string)} children
 */
function mark(tag, attributes, ...children) {
  const made = document.createElementNS(SVG, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** @param {Element} node @returns {string} what its `style` says, without the page's variables */
const ownStyle = (node) =>
  [...node.style].map((name) => `${name}:${getComputedStyle(node).getPropertyValue(name)}`).join(";");

/**
 * A copy of a node, with what the style sheet gave it written out as attributes.
 * @param {Node} node
 * @param {Record<string, string>} inherited
 * @param {(colour: string) => string} plain
 * @returns {(Node | string)[]}
 */
function styledCopy(node, inherited, plain) {
  if (!(node instanceof Element)) return [node.textContent];
  const style = getComputedStyle(node);
  if (style.display === "none") return [];
  const isRoot = node.parentElement.matches(".picture-stage");
  const geometry = [...node.attributes].filter(({ name }) => !isRoot && !/^(class$|style$|data-)/.test(name));
  const attributes = Object.fromEntries(geometry.map(({ name, value }) => [name, value]));
  const own = {};
  for (const name of INHERITED) {
    const value = style.getPropertyValue(name);
    own[name] = name === "fill" || name === "stroke" ? plain(value) : value.replaceAll("px", "");
    if (own[name] !== inherited[name]) attributes[name] = own[name];
  }
  // An author's drawing may use any property, and currentColor in any of them.
  if (node.closest(".own")) attributes.style = `color:${plain(style.color)};${ownStyle(node)}`;
  if (style.opacity !== "1") attributes.opacity = style.opacity;
  const children = [...node.childNodes].flatMap((child) => styledCopy(child, own, plain));
  return [mark(isRoot ? "g" : node.localName, attributes, ...children)];
}

/**
 * @param {string[]} pieces
 * @param {string} joint
 * @param {number} width in pixels
 * @returns {string[]} lines
 */
function wrapped(pieces, joint, width) {
  const lines = [];
  for (const piece of pieces) {
    const longer = lines.length ? lines.at(-1) + joint + piece : "";
    if (longer && longer.length * CHARACTER_PX <= width) lines[lines.length - 1] = longer;
    else lines.push(piece);
  }
  return lines;
}

/**
 * Always on light paper, whatever the reader's theme.
 * @param {SVGSVGElement} drawing
 * @param {string} title
 * @param {string[]} settings the state in words, for the foot
 * @returns {string}
 */
export function standaloneSvg(drawing, title, settings) {
  const stage = Object.assign(document.createElement("div"), { className: "picture-stage" });
  const staged = stage.appendChild(drawing.cloneNode(true));
  // A still picture has nothing to point at.
  for (const hint of staged.querySelectorAll("[data-choice]"))
    hint.textContent = hint.textContent.replace(/ ?Point at .*/, "");
  document.body.append(stage);
  const plain = colourReader();
  const { backgroundColor: paper, color: muted } = getComputedStyle(stage);
  const ink = getComputedStyle(staged).fill;
  const [marks] = styledCopy(staged, {}, plain);
  stage.remove();

  const { width, height } = drawing.viewBox.baseVal;
  const [head, foot] = [wrapped(title.split(" "), " ", width * 0.9), wrapped(settings, " · ", width * 1.1)];
  const top = MARGIN + head.length * LINE + 8;
  const box = { width: width + 2 * MARGIN, height: top + height + foot.length * LINE + MARGIN + 4 };
  const lines = (texts, from, look) =>
    texts.map((text, at) => mark("text", { x: MARGIN, y: from + at * LINE, ...look }, text));
  marks.setAttribute("transform", `translate(${MARGIN} ${top})`);
  const picture = mark(
    "svg",
    { ...box, viewBox: `0 0 ${box.width} ${box.height}`, "font-family": FONTS, role: "img" },
    mark("title", {}, title),
    mark("desc", {}, drawing.getAttribute("aria-label")),
    mark("rect", { ...box, fill: paper }),
    ...lines(head, MARGIN + 13, { fill: ink, "font-size": 14, "font-weight": 600 }),
    marks,
    ...lines(foot, top + height + LINE, { fill: muted, "font-size": 11.5 }),
  );
  return new XMLSerializer().serializeToString(picture);
}
