// The list of sessions. Its order is that of the moment when the page was opened, so "next" never jumps.
const byId = (id) => document.getElementById(id);

const workList = {
  rows: [],

  async load() {
    this.rows = (await (await ask("sessions")).json()).sessions;
    for (const row of this.rows) {
      row.button = document.createElement("button");
      row.button.append(`${row.subject} ${row.session === "n/a" ? "" : row.session}`, document.createElement("small"));
      row.button.addEventListener("click", () => visit.leaveFor(row));
      this.label(row);
    }
    this.arrange();
  },

  find({ subject, session }) {
    return this.rows.find((row) => row.subject === subject && row.session === session);
  },

  label(row) {
    row.button.className = row.review || (row.doubt >= 1 ? "doubtful" : "");
    row.button.lastChild.textContent = [`doubt ${row.doubt.toFixed(1)}`, row.review, row.note].filter(Boolean).join(", ");
    row.button.title = row.warnings ?? "";
  },

  update(names, { review, note }) {
    const row = this.find(names);
    if (!row) return;
    this.label(Object.assign(row, { review, note }));
    this.count();
  },

  arrange() {
    const byName = new Intl.Collator(undefined, { numeric: true }).compare;
    const byPatient = (a, b) => byName(a.subject, b.subject) || a.order - b.order;
    this.rows.sort(byId("order").value === "doubt" ? (a, b) => b.doubt - a.doubt || byPatient(a, b) : byPatient);
    const list = document.createDocumentFragment();
    this.rows.forEach((row) => list.append(row.button));
    byId("work-list").replaceChildren(list);
    this.filter();
  },

  filter() {
    const words = byId("search").value.toLowerCase().split(/\s+/), openOnly = byId("open-only").checked;
    for (const row of this.rows) {
      const text = [row.subject, row.session, row.review, row.note, row.warnings].join(" ").toLowerCase();
      row.button.hidden = !words.every((word) => text.includes(word)) || (openOnly && Boolean(row.review));
    }
    this.count();
  },

  count() {
    const reviewed = this.rows.filter((row) => row.review).length, listed = this.rows.filter((row) => !row.button.hidden).length;
    Object.assign(document.querySelector("progress"), { max: this.rows.length, value: reviewed });
    byId("progress").textContent = `${reviewed} of ${this.rows.length} reviewed${listed < this.rows.length ? `; ${listed} listed` : ""}`;
  },

  select(names) {
    byId("work-list").querySelector("[aria-current]")?.removeAttribute("aria-current");
    this.find(names)?.button.setAttribute("aria-current", "true");
    this.find(names)?.button.scrollIntoView({ block: "nearest" });
  },

  // The listed row after this one, or with a step of -1 before it.
  neighbor(names, step) {
    const rows = step > 0 ? this.rows : this.rows.toReversed();
    return rows.slice(rows.indexOf(this.find(names)) + 1).find((row) => !row.button.hidden);
  },
};

byId("search").addEventListener("input", () => workList.filter());
byId("open-only").addEventListener("change", () => workList.filter());
byId("order").addEventListener("change", () => workList.arrange());
