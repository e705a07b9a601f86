/** Opens each long menu as a list that can be searched. The menu itself still holds the choice. */

import { placeBeside } from "../text/popover.js";
import { element } from "../text/tips.js";

const FEWEST_SEARCHED = 20;
const OPENING_KEYS = ["Enter", " ", "ArrowDown", "ArrowUp", "F4"];
const NO_MODEL = "No model has that name. Type its whole Hub id, or drop its config.json on the page.";
const NO_CHIP = "No chip has that name. Take the nearest, and change its figures in the settings.";
const MOVES = { ArrowDown: 1, ArrowUp: -1, PageDown: 8, PageUp: -8 };

/** So that “llama 3.1 8b” finds “Llama-3.1-8B”. @param {string} text */
const plain = (text) => text.toLowerCase().replace(/[^\p{L}\p{N}.]/gu, "");

/**
 * @param {HTMLSelectElement} menu
 * @param {string} query
 * @returns {HTMLOptionElement[]} those that hold every word of the query
 */
function matching(menu, query) {
  const words = query.split(/[\s/]+/).map(plain);
  const found = [...menu.options].filter((option) => {
    const key = option.value.startsWith("{") ? "" : option.value;
    const text = [option.text, key, option.parentElement.label ?? ""].map(plain).join(" ");
    return !option.hidden && !option.disabled && words.every((word) => text.includes(word));
  });
  // “a10” is also in “A100”, so a name that is typed whole comes first.
  const isWhole = (option) => [option.text, option.value].some((name) => plain(name) === plain(query));
  return [...found.filter(isWhole), ...found.filter((option) => !isWhole(option))];
}

/** @param {HTMLSelectElement} menu */
const holdsModels = (menu) => /model$/.test(menu.dataset.var ?? menu.name);

/**
 * The engine knows more ids than the menu lists, such as mirrors, and says where to find any other.
 * @param {HTMLSelectElement} menu
 * @param {string} query
 * @returns {HTMLOptionElement[]}
 */
function unlisted(menu, query) {
  const isId = holdsModels(menu) && menu.dataset.var && /^[\w.-]+\/[\w.-]+$/.test(query);
  return isId ? [new Option(`Look up ${query}`, query)] : [];
}

/**
 * @param {HTMLSelectElement} menu
 * @param {string} typed what the search starts with
 */
function openList(menu, typed) {
  const name = menu.getAttribute("aria-label") ?? menu.name;
  const [field, list, none] = [element("input", ""), element("div", "options"), element("p", "")];
  const box = element("div", "popover finder", field, list, none);
  Object.assign(list, { id: "sw-found", role: "listbox", ariaLabel: name, tabIndex: -1 });
  Object.assign(field, { value: typed, placeholder: "Search", role: "combobox", ariaExpanded: "true" });
  Object.assign(field, { ariaLabel: `Search: ${name}`, autocomplete: "off", autocapitalize: "off" });
  field.spellcheck = false;
  field.setAttribute("aria-controls", list.id);
  none.role = "status";
  const open = new AbortController();
  /** @type {HTMLOptionElement[]} */
  let options = [];
  let rows = [];
  let active = 0;

  const activate = (index, block = "nearest") => {
    rows[active]?.removeAttribute("aria-selected");
    active = Math.max(0, Math.min(index, rows.length - 1));
    rows[active]?.setAttribute("aria-selected", "true");
    field.setAttribute("aria-activedescendant", rows[active]?.id ?? "");
    if (block) rows[active]?.scrollIntoView({ block, container: "nearest" });
  };
  const fill = () => {
    options = matching(menu, field.value);
    if (!options.length) options = unlisted(menu, field.value.trim());
    rows = options.map(({ text, selected }, at) =>
      Object.assign(element("div", selected ? "chosen" : "", text), { id: `sw-found-${at}`, role: "option" }),
    );
    const headed = rows.flatMap((row, at) => {
      const group = options[at].parentElement;
      if (!group?.label || group === options[at - 1]?.parentElement) return [row];
      return [Object.assign(element("div", "heading", group.label), { ariaHidden: "true" }), row];
    });
    list.replaceChildren(...headed);
    list.hidden = !rows.length;
    none.textContent = rows.length ? "" : holdsModels(menu) ? NO_MODEL : NO_CHIP;
    activate(0);
  };
  const close = (refocus) => {
    open.abort();
    box.remove();
    if (refocus) menu.focus({ preventScroll: true });
  };
  const choose = (option) => {
    close(true);
    if (option.selected) return;
    const isListed = option.isConnected;
    if (!isListed) menu.append(option);
    menu.value = option.value;
    menu.dispatchEvent(new Event("change", { bubbles: true }));
    if (!isListed) option.remove();
  };

  const listen = (target, type, listener) => target.addEventListener(type, listener, { signal: open.signal });
  listen(field, "input", fill);
  listen(field, "keydown", (event) => {
    if (event.key in MOVES) activate(active + MOVES[event.key]);
    else if (event.key === "Enter" && options.length) choose(options[active]);
    else if (event.key === "Escape" || event.key === "Tab") close(true);
    else return;
    if (event.key !== "Tab") event.preventDefault();
  });
  listen(list, "pointermove", ({ target }) => rows.includes(target) && activate(rows.indexOf(target), ""));
  listen(list, "mousedown", (event) => event.preventDefault());
  listen(list, "click", ({ target }) => rows.includes(target) && choose(options[rows.indexOf(target)]));
  listen(document, "pointerdown", ({ target }) => box.contains(target) || target === menu || close(false));
  listen(menu, "mousedown", () => close(true));
  listen(window, "scroll", () => placeBeside(box, menu));

  document.body.append(box);
  fill();
  placeBeside(box, menu);
  if (!typed) activate(options.indexOf(menu.selectedOptions[0]), "center");
  field.focus({ preventScroll: true });
}

export function searchMenus() {
  const isLong = (target) => target instanceof HTMLSelectElement && target.length >= FEWEST_SEARCHED;
  const open = (event, typed = "") => {
    event.preventDefault();
    if (!document.querySelector(".finder")) openList(event.target, typed);
  };
  let wasOpen = false;
  let swiped = false;
  // A press on a menu whose list is open closes the list, and must not open it again.
  document.addEventListener("mousedown", () => (wasOpen = Boolean(document.querySelector(".finder"))), true);
  document.addEventListener("mousedown", (event) => {
    if (!isLong(event.target) || event.button) return;
    if (wasOpen) event.preventDefault();
    else open(event);
  });
  // Safari on a phone opens its own list unless the touch itself is taken.
  document.addEventListener("touchstart", () => (swiped = false), { passive: true });
  document.addEventListener("touchmove", () => (swiped = true), { passive: true });
  document.addEventListener("touchend", (event) => isLong(event.target) && !swiped && open(event));
  document.addEventListener("keydown", (event) => {
    if (!isLong(event.target) || event.ctrlKey || event.metaKey) return;
    if (OPENING_KEYS.includes(event.key)) open(event);
    else if (event.key.length === 1) open(event, event.key);
  });
}
