const CONFIRM_MS = 1600;

/**
 * Copies text, and says so on the button. Where the clipboard is closed to the page, shows the text instead.
 * @param {HTMLElement} button
 * @param {string} text
 */
export async function copyFrom(button, text) {
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    prompt("Copy this:", text);
    return;
  }
  button.dataset.label ??= button.textContent;
  button.textContent = "Copied";
  setTimeout(() => {
    button.textContent = button.dataset.label;
  }, CONFIRM_MS);
}
