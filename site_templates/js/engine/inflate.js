/**
 * @param {string} text
 * @returns {Uint8Array}
 */
function fromBase64(text) {
  if (Uint8Array.fromBase64) return Uint8Array.fromBase64(text);
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < binary.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes;
}

/**
 * One file of the payload. The checksum in the gzip stream finds any damage.
 * @param {Record<string, string[]>} files base64 pieces of each gzipped file
 * @param {string} name
 * @returns {Promise<Uint8Array>}
 */
export async function inflate(files, name) {
  try {
    const packed = new ReadableStream({
      start(controller) {
        for (const piece of files[name]) controller.enqueue(fromBase64(piece));
        controller.close();
      },
    });
    const unpacked = new Response(packed.pipeThrough(new DecompressionStream("gzip")));
    return new Uint8Array(await unpacked.arrayBuffer());
  } catch (cause) {
    throw Object.assign(new Error(`Part of the engine (${name}) is damaged.`, { cause }), { damaged: true });
  }
}
