// The search boxes of the long tables. A row stays if it has every word.
for (const box of document.querySelectorAll("input[data-search]")) {
  const table = document.getElementById(box.dataset.search), count = box.nextElementSibling;
  const text = (row) => [...row.cells].map((cell) => (cell.querySelector(".review > span") ?? cell).textContent).join(" ").toLowerCase();
  box.addEventListener("input", () => {
    const words = box.value.toLowerCase().split(/\s+/), rows = [...table.tBodies[0].rows];
    for (const row of rows) {
      const own = text(row);
      row.hidden = !words.every((word) => own.includes(word));
    }
    count.textContent = box.value ? `${rows.filter((row) => !row.hidden).length} of ${rows.length} rows` : `${rows.length} rows`;
  });
}
