/**
 * Keeps the reader's place when text above it changes height, as a section does when it first nears the
 * screen. Other browsers do this themselves, but WebKit does not.
 */

/** @param {Element} element */
const topOf = (element) => element.getBoundingClientRect().top;

/** @returns {Element | undefined} the control in use, or else the first block that begins on the screen */
function chooseAnchor() {
  const control = document.querySelector("main .dragging") ?? document.querySelector("main :focus");
  if (control && topOf(control) > 0 && topOf(control) < innerHeight) return control;
  const reaches = (element) => element.getBoundingClientRect().bottom > 0;
  const section = [...document.querySelectorAll("main > section")].find(reaches);
  return [...(section?.children ?? [])].find((block) => topOf(block) > 0) ?? section?.nextElementSibling;
}

/** @type {{anchor: Element, offset: number, scrollY: number} | undefined} */
let place;
const isNeeded = !CSS.supports("overflow-anchor", "auto");

/** Takes the page as it now stands for the reader's place. */
export function markPlace() {
  const anchor = isNeeded && chooseAnchor();
  place = anchor ? { anchor, offset: topOf(anchor) + scrollY, scrollY } : undefined;
}

function keepPlace() {
  // After a leap, the old place says nothing about the new one.
  if (scrollY > 0 && place?.anchor.checkVisibility() && Math.abs(scrollY - place.scrollY) < innerHeight) {
    const moved = topOf(place.anchor) + scrollY - place.offset;
    if (Math.abs(moved) >= 1) scrollBy(0, Math.round(moved));
  }
  markPlace();
}

export function anchorScrolling() {
  if (!isNeeded) return;
  const sizes = new ResizeObserver(keepPlace);
  for (const section of document.querySelectorAll("main > section")) sizes.observe(section);
  for (const type of ["scroll", "focusin"]) addEventListener(type, keepPlace, { passive: true });
}
