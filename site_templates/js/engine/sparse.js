// More than half of Python's memory is zeros, which need not be stored, read or checked.

const PAGE = 65_536;
const PREFIX = "memory at ";

/** @param {Uint8Array} page a whole one, on a word's boundary */
function isBlank(page) {
  const words = new Int32Array(page.buffer, page.byteOffset, PAGE / 4);
  for (let at = 0; at < words.length; at++) if (words[at]) return false;
  return true;
}

/**
 * @param {Uint8Array} memory
 * @returns {Record<string, Uint8Array>} as files: the pages that hold anything, and the last, which marks the end
 */
export function pagesOf(memory) {
  const pages = {};
  for (let at = 0; at < memory.length; at += PAGE) {
    const page = memory.subarray(at, at + PAGE);
    if (at + PAGE >= memory.length || !isBlank(page)) pages[PREFIX + at] = page;
  }
  return pages;
}

/**
 * @param {Record<string, Uint8Array>} files those of `pagesOf` among them, in their order
 * @returns {Uint8Array}
 */
export function memoryFrom(files) {
  const pages = Object.entries(files)
    .filter(([name]) => name.startsWith(PREFIX))
    .map(([name, page]) => ({ at: Number(name.slice(PREFIX.length)), page }));
  const memory = new Uint8Array(pages.at(-1).at + pages.at(-1).page.length);
  for (const { at, page } of pages) memory.set(page, at);
  return memory;
}
