// Runs before the first paint.
const root = document.documentElement;
const query = new URLSearchParams(location.search);

root.classList.add("scripted");
// The page holds the default numbers, and a link may ask for others.
root.toggleAttribute("data-stale", /[#&](?!at=)[^&=-]*=/.test(location.hash));
// The offline file opens with its first page, which must not show on the way to another.
root.toggleAttribute("data-turning", root.hasAttribute("data-offline") && query.has("page"));
if (["light", "dark"].includes(query.get("theme"))) root.style.colorScheme = query.get("theme");
