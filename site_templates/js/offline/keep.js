/**
 * Has the service worker keep the site. It waits for the engine, whose download it can then reuse.
 * @param {import("../engine/client.js").Client} client
 */
export function keepOffline(client) {
  const script = document.documentElement.dataset.serviceWorker;
  if (!script || !location.protocol.startsWith("http")) return;
  client.on("ready", async () => {
    try {
      await navigator.serviceWorker.register(script, { updateViaCache: "none" });
    } catch {
      // Plain HTTP, private windows and sandboxes have no service workers. The site works without.
    }
  });
}
