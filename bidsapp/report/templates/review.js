// Save the review marks as a TSV file, with no cell that a spreadsheet would run as a formula.
let unsaved = false;
document.addEventListener("change", (event) => { unsaved ||= Boolean(event.target.closest(".review")); });
window.addEventListener("beforeunload", (event) => { if (unsaved) event.preventDefault(); });
document.getElementById("save-review").addEventListener("click", (event) => {
  const cell = (text) => text.replace(/\s+/g, " ").replace(/"/g, "'").trim().replace(/^[=+@-]/, "'$&") || "n/a";
  const rows = [...document.querySelectorAll(".review")]
    .map((mark) => [mark.dataset.subject, mark.dataset.session, mark.querySelector("select").value, mark.querySelector("input").value])
    .filter((row) => row[2]);
  const lines = [["participant_id", "session_id", "review", "note"], ...rows].map((row) => row.map(cell).join("\t") + "\n");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(lines, { type: "text/tab-separated-values" }));
  link.download = event.target.dataset.name;
  link.click();
  unsaved = false;
});
