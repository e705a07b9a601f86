// Runs before the first paint.
const root = document.documentElement;
const query = new URLSearchParams(location.search);

root.classList.add("scripted");
// The page holds the default numbers, and a link may ask for others.
root.toggleAttribute("data-stale", /[#&](?!at=)[^&=-]*=/.test(location.hash));
// The offline file opens with its first page, which must not show on the way to another.
root.toggleAttribute("data-turning", root.hasAttribute("data-offline") && query.has("page"));
if (["light", "dark"].includes(query.get("theme"))) root.style.colorScheme = query.get("theme");

// Even a font that is inside its style sheet takes a moment to read. Text that showed before then would move.
const FONT_PATIENCE_MS = 700;
if (!root.classList.contains("framed")) {
  root.classList.add("awaiting-fonts");
  // The first frame comes once the style sheets have.
  requestAnimationFrame(async () => {
    const opensOnSection = /^#[^=]+$|[#&]at=/.test(location.hash);
    // A face that holds only accented letters loads when a page has one.
    const faces = [...document.fonts]
      .filter(({ unicodeRange }) => !/^U\+0*C0-/i.test(unicodeRange))
      .filter(({ family }) => opensOnSection || !family.includes("Math"));
    const patience = new Promise((resolve) => setTimeout(resolve, FONT_PATIENCE_MS));
    await Promise.race([Promise.allSettled(faces.map((face) => face.load())), patience]);
    requestAnimationFrame(() => root.classList.remove("awaiting-fonts"));
  });
}
