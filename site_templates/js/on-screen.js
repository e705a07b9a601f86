/**
 * @param {Iterable<Element>} elements
 * @param {() => void} onChange
 * @returns {Set<Element>} those of the elements that are on the screen, kept current
 */
export function trackOnScreen(elements, onChange) {
  const onScreen = new Set();
  const observer = new IntersectionObserver((entries) => {
    for (const { target, isIntersecting } of entries) onScreen[isIntersecting ? "add" : "delete"](target);
    onChange();
  });
  for (const element of elements) observer.observe(element);
  return onScreen;
}
