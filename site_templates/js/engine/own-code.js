// Runs in the worker: lets the engine stop an author's function that does not return.

const SIGINT = 2;
const RINGS_AGAIN_MS = 50;
const REPORTS_EVERY_MS = 1000;
// Python asks for a signal thousands of times a second, and reading the clock each time would slow it.
const ASKS_FOR_A_LOOK = 16;

/**
 * Python looks for a signal in a buffer as it runs. A buffer that reads the clock needs no second thread.
 * @param {any} pyodide
 * @param {string} folder where the engine's files are
 */
export function watchOwnCode(pyodide, folder) {
  let deadline = Infinity;
  let asks = 0;
  let reported = { name: "", at: 0 };
  pyodide.setInterruptBuffer({
    get 0() {
      if (++asks % ASKS_FOR_A_LOOK || performance.now() < deadline) return 0;
      // The function may catch the interrupt and go on.
      deadline = performance.now() + RINGS_AGAIN_MS;
      return SIGINT;
    },
    set 0(_cleared) {},
  });

  /** @param {string} name of the function @param {number} seconds zero calls the alarm off */
  const setAlarm = (name, seconds) => {
    const now = performance.now();
    deadline = seconds ? now + 1000 * seconds : Infinity;
    if (!seconds || !name || (name === reported.name && now - reported.at < REPORTS_EVERY_MS)) return;
    // A loop in C never looks for a signal, so the page has to know what is running.
    reported = { name, at: now };
    self.postMessage({ running: name });
  };
  self.addEventListener("message", () => {
    reported.name = "";
  });
  pyodide.runPython("from shardwise.explorable.own.page import use_worker; use_worker")(folder, setAlarm);
}
