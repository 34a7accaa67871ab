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
  const sort = (column, sign) => {
    for (const head of heads) head.removeAttribute("aria-sort");
    heads[column].setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const isText = heads[column].classList.contains("text");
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
  };
  // Where rows are cards, a menu stands in for the header.
  const menu = document.createElement("select");
  menu.setAttribute("aria-label", "Sort by");
  menu.append(Object.assign(new Option("Sort by"), { hidden: true }));
  menu.addEventListener("change", () => sort(...menu.value.split(" ").map(Number)));
  status.after(menu);
  heads.forEach((head, column) => {
    menu.append(new Option(`${head.textContent} ↑`, `${column} 1`), new Option(`${head.textContent} ↓`, `${column} -1`));
    const button = document.createElement("button");
    button.append(...head.childNodes);
    head.append(button);
    head.addEventListener("click", () => sort(column, head.getAttribute("aria-sort") === "ascending" ? -1 : 1));
  });
}
