// Review marks. Each has its own time, so saved files can be merged in any order. Until a run has merged a mark into
// the pages, the browser remembers it, and every save from any page of this folder holds it again.
const STORE = `gliometry marks ${new URL(".", location.href)}`;
const widgets = [...document.querySelectorAll(".review")];
const keyOf = (widget) => `${widget.dataset.subject}\t${widget.dataset.session}`;
const shown = (widget) => ({ review: widget.querySelector("select").value, note: widget.querySelector("input").value });
let pending = {}, unsaved = false;

function recall() {
  try { pending = { ...pending, ...JSON.parse(localStorage.getItem(STORE)) }; } catch { /* storage is switched off */ }
}
function remember() {
  try { localStorage.setItem(STORE, JSON.stringify(pending)); } catch { /* the marks then last as long as the page */ }
}

recall();
for (const widget of widgets) {
  const mark = pending[keyOf(widget)];
  if (mark && mark.time <= widget.dataset.time) {
    delete pending[keyOf(widget)];
  } else if (mark) {
    widget.querySelector("select").value = mark.review;
    widget.querySelector("input").value = mark.note;
  }
}
remember();

document.addEventListener("input", (event) => {
  const widget = event.target.closest(".review");
  if (!widget) return;
  recall();
  // Later than the mark that it replaces, even if this computer's clock is behind.
  const earlier = [widget.dataset.time, pending[keyOf(widget)]?.time].filter(Boolean).map((time) => Date.parse(time) + 1);
  pending[keyOf(widget)] = { ...shown(widget), time: new Date(Math.max(Date.now(), ...earlier)).toISOString() };
  remember();
  unsaved = true;
});
window.addEventListener("beforeunload", (event) => { if (unsaved) event.preventDefault(); });

document.getElementById("save-review").addEventListener("click", (event) => {
  // No cell that a spreadsheet would run as a formula.
  const cell = (text) => text.replace(/\s+/g, " ").replace(/"/g, "'").trim().replace(/^[=+@-]/, "'$&") || "n/a";
  recall();
  const rows = Object.entries(pending).map(([key, mark]) => [...key.split("\t"), mark.review || "not reviewed", mark.note, mark.time]);
  const lines = [["participant_id", "session_id", "review", "note", "time"], ...rows].map((row) => row.map(cell).join("\t") + "\n");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(lines, { type: "text/tab-separated-values" }));
  link.download = `review_${event.target.dataset.name}_${new Date().toISOString().replace(/[-:.]/g, "")}.tsv`;
  link.click();
  unsaved = false;
});
