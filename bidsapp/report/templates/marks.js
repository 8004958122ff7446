// Review marks, on all three kinds of page. Under `gliometry review` each is written at once. A page that is opened as
// a file remembers them in the browser until a run has merged them, and every save from any page of the folder holds
// them again. Each mark has its own time, so saved files can be merged in any order.
const SERVER = location.protocol === "http:" ? location.pathname.match(/^\/[\w-]{43}\//)?.[0] : undefined;

async function ask(path, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`${SERVER}api/${path}`, body && post).catch(() => {
    throw new Error("The review server does not answer. Start it again, and open the address that it prints.");
  });
  if (response.ok) return response;
  throw Object.assign(new Error(await response.text()), { status: response.status });
}

const marks = (() => {
  const STORE = `gliometry marks ${new URL(".", location.href)}`;
  const keyOf = (widget) => `${widget.dataset.subject}\t${widget.dataset.session}`;
  const widgets = () => [...document.querySelectorAll(".review")];
  let pending = {}, unsaved = false, writing = Promise.resolve(), waiting = 0;

  function show(widget, { review, note }, typing) {
    Object.assign(widget.dataset, { review: review ?? "", note: note ?? "" });
    widget.firstElementChild.textContent = [review, note].filter(Boolean).join(": ");
    for (const control of widget.querySelectorAll("select, input")) {
      if (control !== typing) control.value = widget.dataset[control.name];
    }
    widget.dispatchEvent(new CustomEvent("mark", { bubbles: true }));
  }

  function addControls(widget) {
    if (widget.querySelector("select")) return;
    widget.append(document.getElementById("mark-controls").content.cloneNode(true));
    show(widget, widget.dataset);
  }

  // Only the field that changed is sent, with the value that it replaces, so no tab undoes another's work unseen.
  function write(widget, field, value) {
    const { subject, session } = widget.dataset, problem = widget.querySelector(".problem");
    waiting += 1;
    return (writing = writing.then(async () => {
      try {
        const answer = await (await ask("mark", { subject, session, field, value, seen: widget.dataset[field], versions: widget.versions, masks_sha256: widget.dataset.masks || null })).json();
        const other = widget.querySelector(`[name=${field === "note" ? "review" : "note"}]`);
        const typed = widget.querySelector(`[name=${field}]`);
        const stillTyping = field === "note" ? (typed.value !== value || !answer.written) && typed : document.activeElement === other && other;
        show(widget, answer, stillTyping);
        problem.textContent = answer.written ? "" : `Not written: it was changed elsewhere to "${answer[field] ?? ""}". Enter yours again to replace that.`;
        unsaved = !answer.written;
        return answer.written;
      } catch (error) {
        problem.textContent = `Not written: ${error.message}`;
        if (field === "review") widget.querySelector("select").value = widget.dataset.review;
        else unsaved = true;
        return false;
      } finally {
        waiting -= 1;
      }
    }));
  }

  function recall() {
    try { pending = { ...pending, ...JSON.parse(localStorage.getItem(STORE)) }; } catch { /* storage is switched off */ }
  }
  function remember() {
    try { localStorage.setItem(STORE, JSON.stringify(pending)); } catch { /* the marks then last as long as the page */ }
  }
  function keep(widget, control) {
    recall();
    show(widget, { ...widget.dataset, [control.name]: control.value }, control);
    // Later than the mark that it replaces, even if this computer's clock is behind.
    const earlier = [widget.dataset.time, pending[keyOf(widget)]?.time].filter(Boolean).map((time) => Date.parse(time) + 1);
    const { review, note, masks } = widget.dataset;
    pending[keyOf(widget)] = { review, note, masks, time: new Date(Math.max(Date.now(), ...earlier)).toISOString() };
    remember();
    unsaved = true;
  }
  function download(name) {
    // No cell that a spreadsheet would run as a formula.
    const cell = (text) => text.replace(/\s+/g, " ").replace(/"/g, "'").trim().replace(/^[=+@-]/, "'$&") || "n/a";
    recall();
    const rows = Object.entries(pending).map(([key, mark]) => [...key.split("\t"), mark.review || "not reviewed", mark.note, mark.time, mark.masks ?? ""]);
    const lines = [["participant_id", "session_id", "review", "note", "time", "masks_sha256"], ...rows].map((row) => row.map(cell).join("\t") + "\n");
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob(lines, { type: "text/tab-separated-values" }));
    link.download = `review_${name}_${new Date().toISOString().replace(/[-:.]/g, "")}.tsv`;
    link.click();
    unsaved = false;
  }

  async function startServed() {
    let timer;
    const flush = (control) => {
      clearTimeout(timer);
      write(control.closest(".review"), control.name, control.value);
    };
    document.addEventListener("input", ({ target }) => {
      if (!target.matches(".review input")) return;
      unsaved = true;
      clearTimeout(timer);
      timer = setTimeout(() => flush(target), 600);
    });
    document.addEventListener("change", ({ target }) => target.closest(".review") && flush(target));
    const button = document.getElementById("save-review");
    if (!button) return;
    button.replaceWith(Object.assign(document.createElement("a"), { href: SERVER, textContent: "Review and correct", className: "screen" }));
    // The page shows the marks of the day that it was made.
    const { sessions } = await (await ask("sessions")).json();
    const current = new Map(sessions.map((row) => [`${row.subject}\t${row.session}`, row]));
    for (const widget of widgets()) {
      const mark = current.get(keyOf(widget));
      if (mark && ["review", "note"].some((field) => (mark[field] ?? "") !== widget.dataset[field])) show(widget, mark);
    }
  }

  function startAsFile() {
    recall();
    for (const widget of widgets()) {
      const mark = pending[keyOf(widget)];
      if (mark && mark.time <= widget.dataset.time) delete pending[keyOf(widget)];
      else if (mark?.review === "accepted" && mark.masks !== widget.dataset.masks) show(widget, { note: mark.note });
      else if (mark) show(widget, mark);
    }
    remember();
    document.addEventListener("input", ({ target }) => target.closest(".review") && keep(target.closest(".review"), target));
    const button = document.getElementById("save-review");
    button.addEventListener("click", () => download(button.dataset.name));
  }

  if (SERVER) startServed();
  else startAsFile();
  // Thousands of form controls take seconds to lay out, so a long list gets them as they come into view.
  const seen = new IntersectionObserver((entries) => entries.forEach((entry) => entry.isIntersecting && addControls(entry.target)), { rootMargin: "400px" });
  widgets().forEach((widget, index) => (index < 100 ? addControls(widget) : seen.observe(widget)));
  window.addEventListener("beforeunload", (event) => { if (unsaved || waiting) event.preventDefault(); });
  return { show, addControls, write, settled: () => writing };
})();
