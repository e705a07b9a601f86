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
 * Reads what `denser` in runtime/payload.py writes: five digits for four bytes, and one digit more than the
 * bytes that are left over.
 * @param {string} text
 * @returns {Uint8Array}
 */
function fromBase85(text) {
  const digits = new TextEncoder().encode(text.replaceAll("}", "<").replaceAll("~", "\\"));
  const groups = Math.ceil(digits.length / 5);
  const words = new DataView(new ArrayBuffer(groups * 4));
  for (let group = 0; group < groups; group++) {
    let word = 0;
    for (let at = group * 5; at < group * 5 + 5; at++)
      word = word * 85 + (at < digits.length ? digits[at] - 40 : 84);
    words.setUint32(group * 4, word);
  }
  return new Uint8Array(words.buffer, 0, digits.length - groups);
}

/** @param {string} piece */
const decode = (piece) => (piece.startsWith("!") ? fromBase85(piece.slice(1)) : fromBase64(piece));

/**
 * One file of the payload. The checksum in the gzip stream finds any damage.
 * @param {Record<string, string[]>} files pieces of each gzipped file, as text
 * @param {string} name
 * @returns {Promise<Uint8Array>}
 */
export async function inflate(files, name) {
  try {
    const packed = new ReadableStream({
      start(controller) {
        for (const piece of files[name]) controller.enqueue(decode(piece));
        controller.close();
      },
    });
    const unpacked = new Response(packed.pipeThrough(new DecompressionStream("gzip")));
    return new Uint8Array(await unpacked.arrayBuffer());
  } catch (cause) {
    throw Object.assign(new Error(`Part of the engine (${name}) is damaged.`, { cause }), { damaged: true });
  }
}
