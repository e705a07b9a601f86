/** The ways in. Each starts with a job of its own, and keeps the reader's while another is in use. */

import { presentState } from "../state/address.js";
import { renamed } from "./names.js";

/** @typedef {import("../engine/client.js").Entries} Entries */

/** @param {Entries} one @param {Entries} other */
function same(one, other) {
  const values = new Map(other);
  return one.length === other.length && one.every(([name, text]) => values.get(name) === text);
}

/** @param {import("../engine/client.js").Client} client */
export function offerWays(client) {
  const tabs = document.querySelector(".ways > [data-var]");
  // The style sheet shows what is marked for the way in use.
  const markWay = () => tabs.closest(".job").setAttribute("data-mode", tabs.dataset.value);
  new MutationObserver(markWay).observe(tabs, { attributeFilter: ["data-value"] });
  markWay();

  const { opening } = client.manifest.site;
  if (!opening.length) return;
  const sentences = [...document.querySelectorAll("[data-way]")];
  /** @type {Map<string, Entries>} */
  const starts = new Map(sentences.map(({ dataset }) => [dataset.way, JSON.parse(dataset.job)]));
  /** @type {Map<string, Entries>} */
  const left = new Map();
  const reset = document.getElementById("sw-reset");
  const mode = tabs.dataset.var;
  const [[finetune], [samples]] = renamed(client, [["finetune"], ["samples"]]);
  /** The last example that was chosen, or null until the engine has answered it. @type {Entries | null} */
  let example = [];
  const orOpening = (entries) => (entries.length ? entries : opening);
  const isOwn = (job) => !same(job, starts.get(tabs.dataset.value) ?? job);
  const become = (job) => {
    const blanks = orOpening(presentState()).map(([name]) => [name, ""]);
    client.set([...new Map([...blanks, ...job])]);
  };

  client.on("request", (request) => {
    request.opening = opening;
  });
  client.on("reply", ({ link }) => {
    const job = orOpening(Object.entries(link));
    if (!client.pending.length) example ??= job;
    reset.setAttribute("aria-disabled", String(!isOwn(job)));
    document.documentElement.toggleAttribute("data-example", !isOwn(job) || same(job, example ?? job));
  });
  // A link that names only a section dates from when the page opened with the defaults, and means those.
  if (/^#(?!sw-)[\w-]+$/.test(location.hash)) client.load([[mode, "plan"]]);

  // So does a frame's address with no values, to a host that sets some of its own.
  addEventListener("message", ({ source, data }) => {
    const isSteered = parent !== window && source === parent && data?.shardwise === "set";
    if (isSteered && !presentState().length) client.load([[mode, "plan"]]);
  });

  /** @param {MouseEvent} event */
  const beforeOtherListeners = (event) => {
    if (event.target === reset && starts.has(tabs.dataset.value)) {
      event.stopPropagation();
      become(starts.get(tabs.dataset.value));
    } else if (event.target.matches("#sw-copy, .embed-button") && !presentState().length) {
      // A link that leaves the page states its job, even the opening one.
      client.set([]);
    } else if (event.target.matches("[data-way] .scenario")) {
      example = null;
    }
  };
  document.addEventListener("click", beforeOtherListeners, true);

  tabs.addEventListener("change", (event) => {
    event.stopPropagation();
    const [from, to, job] = [tabs.dataset.value, event.target.value, orOpening(presentState())];
    const isTuning = job.some(([name]) => name === finetune || name === samples);
    // The reader's own job can be checked, and a run that was checked can be planned afresh.
    const goesAlong =
      isOwn(job) && (to === "check" || (from === "check" && (to === "finetune" || !isTuning)));
    left.set(from, job);
    if (goesAlong || !starts.has(to)) client.set([[mode, to]]);
    else become(left.get(to) ?? starts.get(to));
  });
}
