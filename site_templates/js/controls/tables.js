/** Tables that sort by a column, and whose rows load a preset. */

/** @param {HTMLTableCellElement} header */
function sortBy(header) {
  const table = header.closest("table");
  const direction = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of table.querySelectorAll("[aria-sort]")) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
  const compare = (a, b) =>
    "order" in a.dataset
      ? Number(a.dataset.order) - Number(b.dataset.order)
      : a.textContent.localeCompare(b.textContent, "en", { numeric: true });
  const [body] = table.tBodies;
  const column = header.cellIndex;
  body.append(...[...body.rows].sort((a, b) => direction * compare(a.cells[column], b.cells[column])));
}

/** @param {import("../engine/client.js").Client} client */
export function startTables(client) {
  for (const button of document.querySelectorAll("th [data-sort]")) {
    button.addEventListener("click", () => sortBy(button.closest("th")));
  }
  for (const table of document.querySelectorAll("table[data-loads]")) {
    const name = table.dataset.loads;
    const [body] = table.tBodies;
    body.addEventListener("click", (event) => client.set([[name, event.target.closest("tr").dataset.key]]));
    client.on(["early", "reply"], ({ controls }) => {
      if (!controls[name]) return;
      for (const row of body.rows) {
        if (row.dataset.key === controls[name].value) row.setAttribute("aria-current", "true");
        else row.removeAttribute("aria-current");
      }
    });
  }
}
