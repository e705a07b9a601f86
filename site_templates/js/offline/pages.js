/** The offline file: shows the page that ?page=NAME names, and runs its script once the runtime is read. */

const pages = [...document.querySelectorAll("body > [data-page]")];
const named = (name) => pages.find((page) => page.dataset.page === name);
const shown = named(new URLSearchParams(location.search).get("page")) ?? pages[0];

if (shown !== pages[0]) {
  pages[0].replaceWith(shown.content);
  document.title = shown.dataset.title;
}
document.body.className = shown.dataset.class;
document.documentElement.removeAttribute("data-turning");

// A link that a script made names a file of the hosted site.
for (const type of ["pointerover", "focusin", "click"]) {
  const keepInside = ({ target }) => {
    const link = target.closest?.("a[href]");
    const [, name, rest = ""] = /^([a-z0-9-]+)\.html(#.*)?$/.exec(link?.getAttribute("href")) ?? [];
    if (named(name)) link.setAttribute("href", `?page=${name}${rest}`);
  };
  document.addEventListener(type, keepInside, true);
}

// The address's fragment holds the state, so the licences cannot rely on it.
document.querySelector('a[href="#sw-notices"]')?.addEventListener("click", (event) => {
  event.preventDefault();
  const notices = document.getElementById("sw-notices");
  notices.classList.add("open");
  notices.scrollIntoView();
});

addEventListener("DOMContentLoaded", () => {
  const script = document.createElement("script");
  script.text = document.querySelector(`script[data-entry="${shown.dataset.script}"]`).text;
  document.head.append(script);
});
