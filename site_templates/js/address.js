/** Keeps the state in the URL's fragment, where it reaches no server: #B=4194304&at=section. */

/** @typedef {import("./client.js").Client} Client */

const SEEN = { shardwise: true };
const STILL_FRAMES = 4;
const MOST_FRAMES = 20;

/**
 * @param {string} hash
 * @returns {{entries: import("./client.js").Entries, section: string, plain: boolean}}
 */
function parse(hash) {
  // Ampersands arrive escaped from some mail and chat programs; a plus is an exponent's sign, not a space.
  const pairs = [...new URLSearchParams(hash.slice(1).replaceAll("&amp;", "&").replaceAll("+", "%2B"))];
  if (!hash.includes("=")) return { entries: [], section: pairs[0]?.[0] ?? "", plain: true };
  const section = pairs.find(([name]) => name === "at")?.[1] ?? "";
  return { entries: pairs.filter(([name]) => name !== "at"), section, plain: false };
}

/**
 * @param {import("./client.js").Entries} entries
 * @param {string} [section]
 * @returns {string} a fragment with its "#", or nothing
 */
export function fragment(entries, section = "") {
  if (!entries.length) return section && `#${encodeURIComponent(section)}`;
  const pairs = section ? [...entries, ["at", section]] : entries;
  return `#${pairs.map((pair) => pair.map(encodeURIComponent).join("=")).join("&")}`;
}

/**
 * @param {import("./client.js").Entries} entries
 * @param {string} [section]
 * @returns {string} this page's address in that state
 */
export function addressOf(entries, section = "") {
  return location.href.split("#")[0] + fragment(entries, section);
}

/** @param {string} id */
function scrollToSection(id) {
  const target = id && document.getElementById(id);
  if (!target) return;
  // Sections and their blocks take their true heights only near the screen, which takes a few frames.
  const hold = (stillFrames, framesLeft) => {
    const before = scrollY;
    target.scrollIntoView();
    const still = scrollY === before ? stillFrames + 1 : 0;
    if (still < STILL_FRAMES && framesLeft) requestAnimationFrame(() => hold(still, framesLeft - 1));
  };
  hold(0, MOST_FRAMES);
}

/**
 * @param {Client} client
 * @param {boolean} keepsHistory whether each finished gesture gets an entry for the Back button
 */
export function followAddress(client, keepsHistory) {
  let { entries, section } = parse(location.hash);
  let fromAddress = true;

  const write = (method) => {
    try {
      history[method](SEEN, "", addressOf(entries, section));
    } catch {
      // Browsers ration these calls, and some frames forbid them. The page works without.
    }
  };
  const carry = (shared) => {
    for (const link of document.querySelectorAll("a[data-carry]")) {
      link.setAttribute(
        "href",
        link.getAttribute("href").split("#")[0] + fragment(shared, link.dataset.carry),
      );
    }
  };

  if (entries.length) {
    client.load(entries);
    carry(entries);
  }
  // After a reload the browser knows the reader's place better than the section does.
  if (entries.length || !history.state?.shardwise) scrollToSection(section);
  write("replaceState");

  let shared = {};
  client.on("reply", (reply) => {
    shared = reply.sharedLink;
  });
  client.on("action", (action) => {
    if (!action.load) fromAddress = false;
  });
  client.on("settled", () => {
    const moved = fragment(Object.entries(client.link)) !== fragment(entries);
    entries = Object.entries(client.link);
    carry(Object.entries(shared));
    if (moved) write(keepsHistory && !fromAddress ? "pushState" : "replaceState");
  });

  addEventListener("popstate", (event) => {
    const next = parse(location.hash);
    const sectionChanged = next.section !== section;
    section = next.section;
    // A link to a section makes a new entry that names no state, and the reader's state should survive it.
    if (!next.plain || event.state?.shardwise || !section) {
      entries = next.entries;
      fromAddress = true;
      client.load(entries);
      if (sectionChanged && !event.state?.shardwise) scrollToSection(section);
    } else {
      scrollToSection(section);
    }
    write("replaceState");
  });
}
