const GAP = 8;

/**
 * Shows a fixed popover under its anchor, or over it where there is no room, and inside the window.
 * @param {HTMLElement} popover
 * @param {Element} anchor
 */
export function placeBeside(popover, anchor) {
  popover.hidden = false;
  const box = anchor.getBoundingClientRect();
  const { offsetWidth: width, offsetHeight: height } = popover;
  const { clientWidth, clientHeight } = document.documentElement;
  const left = Math.min(box.left + box.width / 2 - width / 2, clientWidth - width - GAP);
  const fitsBelow = box.bottom + GAP + height <= clientHeight;
  const top = fitsBelow ? box.bottom + GAP : Math.min(box.top, clientHeight) - GAP - height;
  popover.style.translate = `${Math.round(Math.max(GAP, left))}px ${Math.round(Math.max(GAP, top))}px`;
}
