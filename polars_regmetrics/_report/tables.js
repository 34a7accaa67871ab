// Search and sort for the long tables. Without this script they are plain tables, worst first.
for (const box of document.querySelectorAll(".searchable")) {
  const body = box.querySelector("tbody");
  const rows = [...body.rows];
  const search = box.querySelector("input");
  const status = box.querySelector("output");
  search.hidden = false;
  search.addEventListener("input", () => {
    const wanted = search.value.trim().toLowerCase();
    for (const row of rows) row.hidden = !row.cells[0].textContent.toLowerCase().includes(wanted);
    status.textContent = wanted ? `${rows.filter((row) => !row.hidden).length} found` : "";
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
        const text = (row.cells[column].firstChild?.textContent ?? "").trim();
        const digits = text.replaceAll(",", "").replaceAll("−", "-").replace("∞", "Infinity");
        return [isText ? text : parseFloat(digits), row];
      });
      // What is no number goes last, either way.
      keyed.sort(([a], [b]) => (isText ? sign * words.compare(a, b) : isNaN(a) - isNaN(b) || sign * (a - b) || 0));
      body.replaceChildren();
      for (const [, row] of keyed) body.append(row);
    });
  });
}
