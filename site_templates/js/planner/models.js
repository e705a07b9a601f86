/** Keeps each model that the reader brought in the menu, for the rest of the visit. */

const STORED = "shardwise models";

/** @returns {[setting: string, name: string][]} */
function recalled() {
  try {
    return JSON.parse(sessionStorage.getItem(STORED)) ?? [];
  } catch {
    return [];
  }
}

/** @param {import("../engine/client.js").Client} client */
export function keepModels(client) {
  const menus = [...document.querySelectorAll('select[data-var="model"]')];
  /** Its name, and its entry in each menu. @type {Map<string, [string, HTMLOptionElement[]]>} */
  const options = new Map();
  const add = (setting, name) =>
    options.set(setting, [name, menus.map((menu) => menu.appendChild(new Option(name, setting)))]);
  for (const [setting, name] of recalled()) add(setting, name);

  client.on("reply", ({ link: { model } }) => {
    if (model?.startsWith("{") && !options.has(model)) {
      add(model, JSON.parse(model).name ?? "your model");
      try {
        sessionStorage.setItem(STORED, JSON.stringify([...options].map(([key, [name]]) => [key, name])));
      } catch {
        // Some frames have no storage. There the menu lasts as long as the page.
      }
    }
    // The menu already has an entry for the model in use.
    for (const [setting, [, entries]] of options)
      for (const entry of entries) entry.hidden = setting === model;
  });
}
