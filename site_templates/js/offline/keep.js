/** Has the service worker keep the site. A live page waits for its engine, whose download can then be reused. */
export async function keepOffline() {
  const script = document.documentElement.dataset.serviceWorker;
  if (!script || !location.protocol.startsWith("http")) return;
  try {
    await navigator.serviceWorker.register(script, { updateViaCache: "none" });
  } catch {
    // Plain HTTP, private windows and sandboxes have no service workers. The site works without.
  }
}
