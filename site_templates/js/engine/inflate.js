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
 * A Response would do this too, but it replaces the stream's error with its own.
 * @param {ReadableStream<Uint8Array>} stream
 * @returns {Promise<Uint8Array>}
 */
async function readAll(stream) {
  const [reader, chunks] = [stream.getReader(), []];
  for (let next = await reader.read(); !next.done; next = await reader.read()) chunks.push(next.value);
  const whole = new Uint8Array(chunks.reduce((length, chunk) => length + chunk.length, 0));
  let at = 0;
  for (const chunk of chunks) {
    whole.set(chunk, at);
    at += chunk.length;
  }
  return whole;
}

const XZ_FIRST_BYTE = 0xfd;

/**
 * Unpacks a file while the rest of it may still be on its way. The checksum in its stream finds any damage.
 * @param {string} name
 * @param {ReadableStream<string>} pieces as text: of gzip, or in the worker also of xz
 * @returns {Promise<Uint8Array>}
 */
export async function inflateStream(name, pieces) {
  try {
    const reader = pieces.getReader();
    const first = decode((await reader.read()).value);
    const packed = new ReadableStream({
      start: (controller) => controller.enqueue(first),
      async pull(controller) {
        const { done, value } = await reader.read();
        if (done) controller.close();
        else controller.enqueue(decode(value));
      },
    });
    const unpacked =
      first[0] === XZ_FIRST_BYTE
        ? new self["xz-decompress"].XzReadableStream(packed)
        : packed.pipeThrough(new DecompressionStream("gzip"));
    return await readAll(unpacked);
  } catch (cause) {
    // The reader of xz is WebAssembly itself, which a policy may forbid.
    if (cause instanceof WebAssembly.CompileError) throw cause;
    throw Object.assign(new Error(`Part of the engine (${name}) is damaged.`, { cause }), { damaged: true });
  }
}

/**
 * @param {Record<string, string[]>} files the pieces of each
 * @param {string} name
 * @returns {Promise<Uint8Array>}
 */
export function inflate(files, name) {
  const start = (controller) => {
    for (const piece of files[name] ?? []) controller.enqueue(piece);
    controller.close();
  };
  return inflateStream(name, new ReadableStream({ start }));
}
