// Search and sort for the long tables. Without this script they are plain tables, worst first.
for (const box of document.querySelectorAll(".searchable")) {
  const body = box.querySelector("tbody");
  const rows = [...body.rows];
  const search = box.querySelector("input");
  const status = box.querySelector("output");
  let order = rows;
  // "HA 2" finds "HA / 2".
  const plain = (text) => text.toLowerCase().replace(/[\s/]+/g, " ").trim();
  const names = new Map(rows.map((row) => [row, plain(row.cells[0].textContent)]));
  const show = (sorted) => {
    body.replaceChildren();
    for (const row of sorted) body.append(row);
    box.querySelector(".rows").scrollTop = 0;
  };
  search.hidden = false;
  search.addEventListener("input", () => {
    const wanted = plain(search.value);
    for (const row of rows) row.hidden = !names.get(row).includes(wanted);
    const found = rows.filter((row) => !row.hidden).length;
    // It stays on a printed page, which would otherwise lack rows without saying so.
    status.textContent = wanted ? `${found} of ${rows.length} found for “${search.value.trim()}”` : "";
    show([...order].sort((a, b) => (names.get(b) === wanted) - (names.get(a) === wanted)));
  });
  const heads = [...box.querySelectorAll("th")];
  heads.forEach((head, column) => {
    const button = document.createElement("button");
    button.append(...head.childNodes);
    head.append(button);
    head.addEventListener("click", () => {
      const sign = head.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      for (const other of heads) other.removeAttribute("aria-sort");
      head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      const isText = head.classList.contains("text");
      const words = new Intl.Collator(undefined, { numeric: true });
      const keyed = rows.map((row) => {
        const cell = row.cells[column];
        const text = ((isText ? cell : cell.firstChild)?.textContent ?? "").trim();
        const digits = text.replaceAll(",", "").replaceAll("−", "-").replace("∞", "Infinity");
        return [isText ? text : parseFloat(digits), row];
      });
      // What is no number goes last, either way.
      keyed.sort(([a], [b]) => (isText ? sign * words.compare(a, b) : isNaN(a) - isNaN(b) || sign * (a - b) || 0));
      order = keyed.map(([, row]) => row);
      show(order);
    });
  });
}
