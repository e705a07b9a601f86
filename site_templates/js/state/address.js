/**
 * Keeps the state in the URL's fragment, where it reaches no server: #B=4194304&at=section.
 * Away from home, a page's own variable bears the page's name, as in planner-chips=64, and is passed on unread.
 */

import { markPlace } from "../text/anchoring.js";
import { withoutDefaults } from "./entries.js";
import { finishTyping, intendedState } from "./pending.js";
import { trackStated } from "./stated.js";

/** @typedef {import("../engine/client.js").Client} Client */
/** @typedef {import("../engine/client.js").Entries} Entries */

const SEEN = { shardwise: true };
const STILL_FRAMES = 4;
const MOST_FRAMES = 20;

/** The state of the other pages. @type {Entries} */
let passing = [];
/** The whole state, as the named page takes it. @type {(page: string) => Entries} */
let outgoing = () => [];
/** @type {() => Entries} */
let intended = () => [];

/** @returns {Entries} this page's state, with input that is not yet answered */
export function presentState() {
  finishTyping();
  return intended();
}

/** @param {string} name @returns {string} the page that the name bears, if any */
const homeOf = (name) => name.slice(0, Math.max(0, name.lastIndexOf("-")));

/**
 * @param {Entries} entries
 * @param {string} page
 * @returns {Entries} with that page's variables under their plain names
 */
function atHome(entries, page) {
  return entries.map(([name, text]) => [homeOf(name) === page ? name.slice(page.length + 1) : name, text]);
}

/**
 * @param {string} hash
 * @returns {{entries: Entries, section: string, plain: boolean}}
 */
function parse(hash) {
  // Ampersands arrive escaped from some mail and chat programs; a plus is an exponent's sign, not a space.
  const pairs = [...new URLSearchParams(hash.slice(1).replaceAll("&amp;", "&").replaceAll("+", "%2B"))];
  if (!hash.includes("=")) return { entries: [], section: pairs[0]?.[0] ?? "", plain: true };
  const section = pairs.find(([name]) => name === "at")?.[1] ?? "";
  return { entries: pairs.filter(([name]) => name !== "at"), section, plain: false };
}

/**
 * @param {Entries} entries
 * @param {string} [section]
 * @returns {string} a fragment with its "#", or nothing
 */
export function fragment(entries, section = "") {
  if (!entries.length) return section && `#${encodeURIComponent(section)}`;
  const pairs = section ? [...entries, ["at", section]] : entries;
  return `#${pairs.map((pair) => pair.map(encodeURIComponent).join("=")).join("&")}`;
}

/**
 * @param {Entries} entries
 * @param {string} [section]
 * @returns {string} this page's address in that state
 */
export function addressOf(entries, section = "") {
  return location.href.split("#")[0] + fragment([...entries, ...passing], section);
}

/** @param {HTMLAnchorElement} link to a page of the site. Its `data-with` holds values of its own. */
function pointAtState(link) {
  const [address] = link.getAttribute("href").split("#");
  const [, page] = /([a-z0-9-]*)(?:\.html)?$/.exec(address);
  const entries = new Map([...atHome(outgoing(page), page), ...JSON.parse(link.dataset.with ?? "[]")]);
  link.setAttribute("href", address + fragment([...entries], link.dataset.carry));
}

/** @param {HTMLAnchorElement} link whose own fragment gains the reader's values that `data-keeps` names */
function addKept(link) {
  const [, address, page, hash] = /^([^#]*?([a-z0-9-]*)(?:\.html)?)(#.*)?$/.exec(link.getAttribute("href"));
  const isKept = ([name]) => link.dataset.keeps.split(" ").includes(name);
  const computed = parse(hash ?? "").entries.filter((entry) => !isKept(entry));
  link.setAttribute(
    "href",
    address + fragment([...computed, ...atHome(outgoing(page), page).filter(isKept)]),
  );
}

/**
 * Points links to the site's pages at the reader's state.
 * @param {ParentNode} within
 */
export function carryState(within) {
  within.querySelectorAll("a[data-carry]").forEach(pointAtState);
}

/**
 * A link whose fragment the engine works out carries the reader's state until the engine has done so.
 * @param {Client} client
 * @returns {(isDefault: boolean) => void} brings those links up to date
 */
function standInForComputedLinks(client) {
  const links = [...document.querySelectorAll("a[data-slot]")];
  const built = new Map(links.map((link) => [link, link.getAttribute("href")]));
  let unanswered = links;
  client.on("reply", (reply) => {
    unanswered = unanswered.filter((link) => !(link.dataset.slot in reply.values));
  });
  client.on("failed", () => {
    unanswered = links;
  });
  return (isDefault) => {
    for (const link of unanswered) {
      if (isDefault) link.setAttribute("href", built.get(link));
      else pointAtState(link);
    }
  };
}

/**
 * @param {string} id
 * @param {boolean} [byReader] only the reader may move the page round a frame
 */
export function scrollToSection(id, byReader = false) {
  const target = id && document.getElementById(id);
  if (!target) return;
  const clearance = () => Number.parseFloat(getComputedStyle(target).scrollMarginTop);
  // Sections and their blocks take their true heights only near the screen, which takes a few frames.
  const hold = (stillFrames, framesLeft) => {
    const before = scrollY;
    if (byReader || parent === window) target.scrollIntoView();
    else scrollBy(0, target.getBoundingClientRect().top - clearance());
    markPlace();
    const still = scrollY === before ? stillFrames + 1 : 0;
    if (still < STILL_FRAMES && framesLeft) requestAnimationFrame(() => hold(still, framesLeft - 1));
  };
  hold(0, MOST_FRAMES);
}

/**
 * @param {Client} client
 * @param {boolean} keepsHistory whether each finished gesture gets an entry for the Back button
 * @param {{page: string, pages: string[], own: string[], aliases: Record<string, string>, differing: string[],
 *   unlike: string[], opening: string[][], ownChoices: string[]} & import("./entries.js").Names} site `own` has this page's variables and cases; `aliases`
 *   renames the built-ins whose names another page has taken; `unlike` has the pages on other subjects;
 *   `opening` is the state that an address with no values stands for; `ownChoices` are those that others lack
 */
export function followAddress(client, keepsHistory, site) {
  const { page, pages, own, aliases, differing, unlike } = site;
  const stated = trackStated(client, differing);
  const standIn = standInForComputedLinks(client);
  // On a page that has an opening, a value at its default still says something.
  const changes = (state) => (site.opening.length ? state : withoutDefaults(state, site));
  /** What the engine adds to the state, or puts in its place, for other pages. */
  let abroad = [];
  client.on("reply", (reply) => {
    abroad = reply.abroad ?? [];
  });
  intended = () => {
    const state = intendedState(client);
    return stated.addTo(client.pending.length ? changes(state) : state);
  };
  /** Sets the other pages' entries aside, and returns the rest. */
  const receive = (given) => {
    const named = atHome(given, page);
    passing = named.filter(([name]) => pages.includes(homeOf(name)));
    return named.filter((entry) => !passing.includes(entry));
  };
  let { entries, section } = parse(location.hash);
  // Whether the present entry of the history already stands for all the input, though not in the engine's words.
  let hasEntry = true;
  entries = receive(entries);

  const write = (method) => {
    try {
      history[method](SEEN, "", addressOf(entries, section));
    } catch {
      // Browsers ration these calls, and some frames forbid them. The page works without.
    }
  };
  const carry = (state) => {
    const shared = (name) => (Object.hasOwn(aliases, name) ? aliases[name] : name);
    const isOwn = (name, text) =>
      own.includes(name.split(".")[0]) || site.ownChoices.includes(`${name}=${text}`);
    const away = (name, text, to) =>
      isOwn(name, text) || unlike.includes(to) ? `${page}-${name}` : shared(name);
    const leaving = [...new Map([...state, ...(client.pending.length ? [] : abroad)])];
    outgoing = (to) => [...leaving.map(([name, text]) => [away(name, text, to), text]), ...passing];
    carryState(document);
    standIn(!withoutDefaults(state, site).length);
    document.querySelectorAll("a[data-keeps]").forEach(addKept);
  };
  const record = () => {
    const before = fragment(entries);
    entries = intended();
    carry(entries);
    if (fragment(entries) !== before) write(keepsHistory && !hasEntry ? "pushState" : "replaceState");
    hasEntry = true;
  };

  stated.state(entries);
  if (changes(entries).length) client.load(entries);
  else document.documentElement.removeAttribute("data-stale");
  carry(entries);
  // After a reload the browser knows the reader's place better than the section does.
  if (entries.length || !history.state?.shardwise) scrollToSection(section);
  write("replaceState");

  // A reader may leave before the engine has started, so until then the address cannot wait for its answer.
  const recordAhead = () => !client.live && !client.gesturing && client.pending.length > 0 && record();
  client.on("action", (action) => {
    hasEntry = Boolean(action.load);
    recordAhead();
  });
  client.on(["release", "failed"], recordAhead);
  client.on("settled", record);

  for (const type of ["click", "auxclick", "contextmenu"]) {
    const isCarrier = (target) => target.closest?.("a[data-carry], a[data-slot]");
    addEventListener(type, ({ target }) => isCarrier(target) && carry(presentState()), true);
  }
  addEventListener("shardwise:reloading", () => {
    entries = presentState();
    // Without a section, the browser puts the reader back where they were.
    section = "";
    write("replaceState");
  });

  addEventListener("popstate", (event) => {
    const next = parse(location.hash);
    const sectionChanged = next.section !== section;
    section = next.section;
    // A link to a section makes a new entry that names no state, and the reader's state should survive it.
    if (!next.plain || event.state?.shardwise || !section) {
      entries = receive(next.entries);
      client.load(entries);
      if (sectionChanged && !event.state?.shardwise) scrollToSection(section, document.hasFocus());
    } else {
      scrollToSection(section, document.hasFocus());
    }
    write("replaceState");
  });
}
