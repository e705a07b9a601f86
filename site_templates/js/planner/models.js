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
  const menu = document.querySelector('select[data-var="model"]');
  if (!menu) return;
  const options = new Map();
  const add = (setting, name) => options.set(setting, menu.appendChild(new Option(name, setting)));
  for (const [setting, name] of recalled()) add(setting, name);

  client.on("reply", ({ link: { model } }) => {
    if (model?.startsWith("{") && !options.has(model)) {
      add(model, JSON.parse(model).name ?? "your model");
      try {
        sessionStorage.setItem(STORED, JSON.stringify([...options].map(([key, { text }]) => [key, text])));
      } catch {
        // Some frames have no storage. There the menu lasts as long as the page.
      }
    }
    // The menu already has an entry for the model in use.
    for (const [setting, option] of options) option.hidden = setting === model;
  });
}
