/** Sends a reader on to another page, when the section that their link names has moved there. */

/** Call it once the page's links carry the reader's state. */
export function forwardMovedSections() {
  const forward = () => {
    const fragment = location.hash.slice(1);
    const section = new URLSearchParams(fragment).get("at") ?? fragment;
    const link = document.getElementById(section)?.closest("a:has(.anchor)");
    if (link) location.replace(link.href);
  };
  forward();
  addEventListener("hashchange", forward);
}
