/**
 * Calls `onSilence` once `seconds` pass without a `reset`. It counts ticks instead of reading the clock,
 * so time that the computer spends asleep does not count.
 * @param {number} seconds
 * @param {() => void} onSilence
 * @returns {{reset(): void, cancel(): void}}
 */
export function watchdog(seconds, onSilence) {
  let silent = 0;
  const timer = setInterval(() => {
    if (++silent < seconds) return;
    clearInterval(timer);
    onSilence();
  }, 1000);
  return {
    reset() {
      silent = 0;
    },
    cancel: () => clearInterval(timer),
  };
}
