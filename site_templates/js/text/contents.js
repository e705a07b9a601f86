/** Marks the section being read in the contents list, and unfolds the page for printing. */

import { anchorScrolling } from "./anchoring.js";

const READING_LINE = "-20% 0px -79%";

/** Marks the section at the reading line. It does nothing until the contents are tracked. */
let mark = () => {};

/** @returns {string} the id of the section being read, if any */
export function currentSection() {
  mark(); // a scroll's event may not have come yet
  return decodeURIComponent(document.querySelector(".contents [aria-current]")?.hash.slice(1) ?? "");
}

export function trackContents() {
  anchorScrolling();
  const links = [...document.querySelectorAll(".contents a")];
  const headings = links.map((link) => document.getElementById(decodeURIComponent(link.hash.slice(1))));
  let section = null;

  // Only the section at the reading line is measured, since measuring a distant one would lay it out.
  mark = () => {
    const line = innerHeight * 0.21;
    const inside = headings.filter((heading) => section?.contains(heading));
    // With the line in a gap, `section` is the last one that it crossed, which may now be far below.
    const reached = (heading) =>
      (heading === section.firstElementChild ? section : heading).getBoundingClientRect().top <= line;
    const current = inside.findLast(reached);
    links.forEach((link, at) => {
      if (headings[at] === current) link.setAttribute("aria-current", "true");
      else link.removeAttribute("aria-current");
    });
  };
  const observer = new IntersectionObserver(
    (entries) => {
      section = entries.findLast((entry) => entry.isIntersecting)?.target ?? section;
      mark();
    },
    { rootMargin: READING_LINE },
  );
  for (const part of document.querySelectorAll("main > *")) observer.observe(part);
  addEventListener("scroll", mark, { passive: true });

  let folded = [];
  addEventListener("beforeprint", () => {
    folded = [...document.querySelectorAll("details:not([open])")];
    for (const details of folded) details.open = true;
  });
  addEventListener("afterprint", () => {
    for (const details of folded) details.open = false;
  });
}
