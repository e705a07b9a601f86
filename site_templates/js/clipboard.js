const CONFIRM_MS = 1600;

/** The timer that ends each button's confirmation. @type {WeakMap<HTMLElement, number>} */
const timers = new WeakMap();

/**
 * Safari opens the clipboard only during the click itself, so it is handed the promise.
 * @param {Promise<string>} text
 */
async function write(text) {
  try {
    const blob = text.then((ready) => new Blob([ready], { type: "text/plain" }));
    await navigator.clipboard.write([new ClipboardItem({ "text/plain": blob })]);
  } catch {
    await navigator.clipboard.writeText(await text);
  }
}

/**
 * Copies text, and says so on the button. Where the clipboard is closed to the page, shows the text instead.
 * @param {HTMLElement} button
 * @param {string | Promise<string>} text
 */
export async function copyFrom(button, text) {
  try {
    await (typeof text === "string" ? navigator.clipboard.writeText(text) : write(text));
  } catch {
    prompt("Copy this:", await text);
    return;
  }
  button.dataset.label ??= button.textContent;
  button.textContent = "Copied";
  const restore = () => {
    button.textContent = button.dataset.label;
  };
  clearTimeout(timers.get(button));
  timers.set(button, setTimeout(restore, CONFIRM_MS));
}
