/**
 * Keeps one whole build for reading offline. A page comes from the network when there is one, and it names
 * its assets by their hashes, so it cannot meet another build's.
 */

/** The build puts this before the script. @type {{id: string, hashes: Record<string, string>}} */
const { id, hashes } = self.build;
const SCOPE = self.registration.scope;
const ASSETS = "assets/";
// An address has no space in it, so no other site on this origin has this prefix.
const OURS = `shardwise ${SCOPE} `;
const CACHE = OURS + id;
const PATIENCE_MS = 4000;

/** Oldest first. @returns {Promise<string[]>} */
const ourCaches = async () => (await caches.keys()).filter((name) => name.startsWith(OURS));

/** @param {string} path */
async function keptAsset(path) {
  for (const cacheName of await ourCaches()) {
    const kept = await caches.match(SCOPE + path, { cacheName });
    if (kept) return kept;
  }
}

/** @param {string} path */
async function fetchAsset(path) {
  const from = (cache) => fetch(SCOPE + path, { cache, integrity: `sha256-${hashes[path]}` });
  return (await keptAsset(path)) ?? from("force-cache").catch(() => from("reload"));
}

/**
 * Some hosts add to a page, so it is known by the hash that the build stamped in it.
 * @param {string} path
 */
async function fetchDocument(path) {
  const response = await fetch(SCOPE + path, { cache: "no-cache" });
  const text = await response.text();
  const isOurs = !path.endsWith(".html") || text.includes(hashes[path]);
  if (!response.ok || !isOurs) throw new Error(`${path} is not from this build`);
  // A new response, since a navigation refuses one that was redirected.
  return new Response(text, { headers: response.headers });
}

/**
 * The site's address without its last slash is outside this worker's scope. Servers answer it with a permanent
 * redirect, which the browser keeps once it has seen it, and follows with no network.
 */
async function learnRedirect() {
  if (new URL(SCOPE).pathname === "/") return;
  const answer = fetch(SCOPE.slice(0, -1), { redirect: "manual", signal: AbortSignal.timeout(PATIENCE_MS) });
  await answer.catch(() => {});
}

async function install() {
  const paths = Object.keys(hashes);
  const fetchOne = (path) => (path.startsWith(ASSETS) ? fetchAsset(path) : fetchDocument(path));
  // Nothing is stored until everything has arrived.
  const responses = await Promise.all(paths.map(fetchOne));
  // A deployment that was rolled back must count as the newest.
  await caches.delete(CACHE);
  const cache = await caches.open(CACHE);
  await Promise.all(paths.map((path, at) => cache.put(SCOPE + path, responses[at])));
  await learnRedirect();
  await self.skipWaiting();
}

async function activate() {
  // The build before this one stays, for tabs that are still open on it.
  const older = (await ourCaches()).filter((name) => name !== CACHE).slice(0, -1);
  await Promise.all(older.map((name) => caches.delete(name)));
  await self.clients.claim();
}

/**
 * @param {Request} request
 * @param {string} path
 */
async function newestDocument(request, path) {
  const kept = await caches.match(SCOPE + path, { cacheName: CACHE });
  if (!kept) return fetch(request, { cache: "no-cache" });
  const patience = new AbortController();
  const timer = setTimeout(() => patience.abort(), PATIENCE_MS);
  try {
    const response = await fetch(request, { cache: "no-cache", signal: patience.signal });
    // A page cannot be taken back once it has begun, so all of it must have arrived.
    await response.clone().arrayBuffer();
    return response.status < 500 ? response : kept;
  } catch {
    return kept;
  } finally {
    clearTimeout(timer);
  }
}

self.addEventListener("install", (event) => event.waitUntil(install()));
self.addEventListener("activate", (event) => event.waitUntil(activate()));
self.addEventListener("fetch", (event) => {
  const { request } = event;
  if (request.method !== "GET" || !request.url.startsWith(SCOPE)) return;
  const [, path, query] = /^([^?#]*)(\?)?/.exec(request.url.slice(SCOPE.length));
  if (path.startsWith(ASSETS)) {
    // The loader adds a query to get past every cache.
    if (!query) event.respondWith(keptAsset(path).then((kept) => kept ?? fetch(request)));
    return;
  }
  const page = [path, `${path || "index"}.html`].find((name) => Object.hasOwn(hashes, name));
  if (page) event.respondWith(newestDocument(request, page));
});
