// Sortable tables. A long table shows its first rows, and carries all rows in `data-rows`.

const collator = new Intl.Collator("en", { numeric: true });

// Numbers sort numerically and before text; empty cells are last in both directions.
function sortRows(rows, columnIndex, sign) {
  const entries = rows.map((row) => {
    const text = row[columnIndex];
    const number = parseFloat(text.replaceAll(",", "").replace(/^[<>≤≥] ?/, "").replace("−", "-"));
    return { row, text, number, rank: text ? +Number.isNaN(number) : 2 };
  });
  entries.sort((a, b) => a.rank - b.rank || sign * (a.number - b.number || collator.compare(a.text, b.text)));
  return entries.map((entry) => entry.row);
}

document.querySelectorAll("table.sortable").forEach(async (table) => {
  const [headers, body] = [[...table.tHead.rows[0].cells], table.tBodies[0]];
  let shownRowCount = body.rows.length;
  let rows = table.dataset.rows && JSON.parse(await (await decompress(table.dataset.rows)).text());

  function renderRows() {
    const fragment = document.createDocumentFragment();
    for (const row of rows.slice(0, shownRowCount)) {
      const element = fragment.appendChild(document.createElement("tr"));
      row.forEach((textContent, index) => Object.assign(element.insertCell(), { textContent, className: headers[index].className }));
    }
    body.replaceChildren(fragment);
  }

  for (const header of headers) {
    header.addEventListener("click", () => {
      const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      for (const other of headers) other.removeAttribute("aria-sort");
      header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      rows ||= [...body.rows].map((row) => [...row.cells].map((cell) => cell.textContent));
      rows = sortRows(rows, header.cellIndex, sign);
      renderRows();
    });
    header.addEventListener("keydown", (event) => {
      if (!["Enter", " "].includes(event.key)) return;
      event.preventDefault();
      header.click();
    });
  }
  const note = table.closest(".table").querySelector(".row-count");
  note?.querySelector("button").addEventListener("click", () => {
    shownRowCount = rows.length;
    renderRows();
    note.remove();
    table.parentElement.focus();
  });
});
