/**
 * @param {Iterable<Element>} elements
 * @param {() => void} onChange
 * @param {string} [rootMargin] how far beyond its edges the screen is taken to reach
 * @returns {Set<Element>} those of the elements that are on the screen, kept current
 */
export function trackOnScreen(elements, onChange, rootMargin = "0px") {
  const onScreen = new Set();
  const observer = new IntersectionObserver(
    (entries) => {
      for (const { target, isIntersecting } of entries) onScreen[isIntersecting ? "add" : "delete"](target);
      onChange();
    },
    { rootMargin },
  );
  for (const element of elements) observer.observe(element);
  return onScreen;
}
