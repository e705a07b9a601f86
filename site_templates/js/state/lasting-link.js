/** An author may change a default and deploy again, and a link that was shared should still mean the same. */

import { addressOf, presentState } from "./address.js";
import { applied, caseOf, defaultsOf, localName } from "./entries.js";

/**
 * A subject's defaults never change, so only those that the author declared are stated.
 * @param {{site: object, embed: import("../embed/snippet.js").Embedding | null}} manifest
 * @param {string} section
 * @returns {string} the address of the present state, with the defaults that this part of the page rests on
 */
export function lastingAddress({ site, embed }, section) {
  const part = document.getElementById(section)?.closest("main > section");
  const elements = [document.querySelector(".bar"), part ?? document.querySelector("main > section")].flatMap(
    (box) => [...(box?.querySelectorAll("[data-var], figure") ?? [])],
  );
  const read = elements.flatMap(({ dataset }) => dataset.var ?? embed?.inputs[dataset.embed] ?? []);
  const cases = new Set(["", ...read.map(caseOf), ...elements.map(({ dataset }) => dataset.case ?? "")]);
  const isDeclared = (name) => Object.hasOwn(site.declared[caseOf(name)], localName(name));
  const defaults = [...cases]
    .flatMap((scope) => defaultsOf(scope, site))
    .filter(([name]) => isDeclared(name) || (read.includes(name) && site.authored.includes(localName(name))));
  return addressOf(applied(defaults, { set: presentState() }, site), section);
}
