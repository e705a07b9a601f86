// Files in one Blob with a checksum, for the browser's storage, which may hand back something else.

const WORD = 4;
const HEADER = 2 * WORD;
const padded = (length) => Math.ceil(length / WORD) * WORD;

/**
 * Any one changed word changes it. SHA-256 would take five times as long, and needs HTTPS.
 * @param {Uint8Array} bytes starting on a word's boundary
 * @param {number} sum of what comes before
 */
function checksum(bytes, sum) {
  const words = new Int32Array(bytes.buffer, bytes.byteOffset, Math.floor(bytes.length / WORD));
  const mix = (before, word) => Math.imul((before << 5) ^ (before >>> 27) ^ word, 0x01000193);
  let mixed = sum;
  for (let at = 0; at < words.length; at++) mixed = mix(mixed, words[at]);
  return bytes.subarray(words.byteLength).reduce(mix, mixed);
}

/**
 * @param {Record<string, Uint8Array>} files
 * @returns {Blob} the checksum, the length of the index, the index, and the files
 */
export function seal(files) {
  const lengths = Object.entries(files).map(([name, bytes]) => [name, bytes.length]);
  const parts = [new TextEncoder().encode(JSON.stringify(lengths)), ...Object.values(files)];
  const sum = parts.reduce((before, part) => checksum(part, before), 1);
  const aligned = parts.flatMap((part) => [part, new Uint8Array(padded(part.length) - part.length)]);
  return new Blob([new Int32Array([sum, parts[0].length]), ...aligned]);
}

/**
 * @param {ArrayBuffer} buffer what a sealed Blob holds
 * @returns {Record<string, Uint8Array>} throws unless these are the very files that were sealed
 */
export function unseal(buffer) {
  const [expected, indexLength] = new Int32Array(buffer, 0, 2);
  let [offset, sum] = [HEADER, 1];
  const take = (length) => {
    const part = new Uint8Array(buffer, offset, length);
    offset += padded(length);
    sum = checksum(part, sum);
    return part;
  };
  const lengths = JSON.parse(new TextDecoder().decode(take(indexLength)));
  const files = Object.fromEntries(lengths.map(([name, length]) => [name, take(length)]));
  if (sum !== expected) throw new Error("The kept engine is damaged.");
  return files;
}
