// The open visit: loading it, saving it, and keeping unsaved corrections in the browser until they are saved.
const viewer = new Viewer([byId("here"), byId("there")], LABEL_COLORS), [here, there] = viewer.panes;
const markWidget = document.querySelector(".review");
const chosen = (name) => document.querySelector(`[name=${name}]:checked`).value;
const midpoint = ([from, to]) => from.map((value, axis) => (value + to[axis]) / 2);

function say(text, isProblem = false) {
  Object.assign(byId("status"), { textContent: text, className: isProblem ? "problem" : "" });
}

// Resolves to the answer that was clicked, or to "" after Escape.
function askUser(text, answers) {
  const dialog = byId("question");
  dialog.querySelector("p").textContent = text;
  dialog.querySelector("div").replaceChildren(...answers.map((value) => Object.assign(document.createElement("button"), { value, textContent: value })));
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue), { once: true }));
}

const visit = {
  names: {}, // of the session that is open, or being opened
  data: null, // as the server describes it
  editor: null,
  changes: {},
  layers: new Map(),

  get unsaved() { return Object.keys(this.changes).length > 0; },
  get draftKey() { return `gliometry draft ${FOLDER} ${this.names.subject} ${this.names.session}`; },

  describe({ subject, session }) {
    return ask(`visit?${new URLSearchParams({ subject, session })}`).then((response) => response.json());
  },

  layer(session, name, version = "") {
    const path = `layer?${new URLSearchParams({ subject: this.names.subject, session, name, version })}`;
    if (!this.layers.has(path)) {
      const loading = ask(path).then(async (response) => ({ ...JSON.parse(response.headers.get("X-Layer")), data: new Uint8Array(await response.arrayBuffer()) }));
      loading.catch(() => this.layers.delete(path));
      this.layers.set(path, loading);
    }
    return this.layers.get(path);
  },

  async masksOf({ session, masks }) {
    return Object.fromEntries(await Promise.all(masks.map(async (kind) => [kind, await this.layer(session, kind)])));
  },

  layersOf(shown) {
    const sequence = shown.sequences.includes(chosen("sequence")) ? chosen("sequence") : shown.sequences[0];
    return Promise.all([sequence, this.layer(shown.session, sequence), this.masksOf(shown)]);
  },

  async leaveFor(row) {
    await this.saving;
    if (this.unsaved) {
      const answer = await askUser("This visit has corrections that are not saved.", ["Save", "Discard", "Stay"]);
      if (answer === "Discard") this.keepDraft({});
      else if (answer !== "Save" || !(await this.save())) return;
    }
    await this.open(row);
  },

  // `carried` are corrections to put on top of the masks, and `view` the place to stay at.
  async open({ subject, session }, { carried, view } = {}) {
    markWidget.querySelector("input").blur(); // a note that is being typed belongs to the visit that it was typed for
    delete document.body.dataset.open;
    await (this.named = marks.settled());
    const names = (this.names = { subject, session }), current = () => this.names === names;
    Object.assign(this, { data: null, editor: null, changes: {}, layers: new Map() });
    markWidget.querySelector(".problem").textContent = "";
    viewer.panes.forEach((pane) => pane.clear());
    document.querySelectorAll(".caption").forEach((caption) => caption.replaceChildren());
    history.replaceState(null, "", `#${new URLSearchParams(names)}`);
    document.title = document.querySelector("h1").textContent = `${subject} ${session === "n/a" ? "" : session}`;
    byId("subject-page").href = `out/${encodeURIComponent(subject)}.html#${encodeURIComponent(session)}`;
    byId("findings").replaceChildren();
    Object.assign(markWidget.dataset, names);
    marks.show(markWidget, workList.find(names) ?? {});
    workList.select(names);
    this.showState();
    say("Opening…");
    try {
      const standing = () => `${markWidget.dataset.review}\t${markWidget.dataset.note}`, listed = standing();
      const data = await this.describe(names);
      if (!current()) return;
      if (data.space) await this.showPictures(data, view, current);
      else this.showFindings(data);
      await marks.settled();
      if (!current()) return;
      // A mark that was given while the visit opened is newer than the one that came with it.
      marks.show(markWidget, standing() === listed ? data.mark : markWidget.dataset, markWidget.querySelector("input:focus"));
      say("");
      document.body.dataset.open = `${subject} ${session}`;
      if (carried) this.putBack(carried);
      else if (this.editor) await this.recoverDraft();
    } catch (error) {
      if (current()) say(error.message, true);
    }
  },

  async showPictures(data, view, current) {
    const own = data.visits.find(({ session }) => session === data.session);
    this.showFindings(data);
    for (const radio of document.querySelectorAll("[name=sequence]")) radio.disabled = !own.sequences.includes(radio.value);
    if (!own.sequences.includes(chosen("sequence"))) document.querySelector("[name=sequence]:enabled").checked = true;
    for (const option of byId("paint").options) {
      option.disabled = !own.masks.includes(option.value.split(" ")[0]) || (!data.contrast && ["tumor 1", "tumor 3"].includes(option.value));
    }
    if (byId("paint").selectedOptions[0].disabled) byId("paint").querySelector("option:enabled").selected = true;
    byId("beside").value = data.beside ?? "";
    byId("there").hidden = !data.beside;

    const first = this.layer(own.session, chosen("sequence"));
    const masks = await this.masksOf(own), other = data.visits.find(({ session }) => session === data.beside);
    await first;
    if (!current()) return;
    if (other) this.layersOf(other).catch(() => {}); // fetched while this visit is drawn, and reported when it is shown
    viewer.setSpace(data.space);
    here.setMasks(masks);
    here.setLesions(own.lesions);
    if (view?.shape.join() === data.space.shape.join()) Object.assign(viewer, view.state);
    else viewer.goTo(here.lesions.length ? midpoint(here.lesions[0].ends[0]) : moved(data.space.toVoxel, data.focus));
    this.editor = Object.assign(new Editor(here.masks, data.space), { versions: data.versions, onChange: () => this.changed() });
    await this.showImages();
    this.showState();
  },

  showFindings(data) {
    this.data = data;
    byId("findings").innerHTML = data.html;
    const others = (data.visits ?? []).filter(({ session }) => session !== data.session), beside = byId("beside").value;
    byId("beside").replaceChildren(new Option("nothing", ""), ...others.map(({ caption, session }) => new Option(caption, session)));
    byId("beside").value = others.some(({ session }) => session === beside) ? beside : "";
    const versions = (data.history ?? []).map(({ kind, name, until }) => new Option(`${kind}, until ${new Date(until).toLocaleString()}`, `${kind} ${name}`));
    byId("history").replaceChildren(new Option("Earlier versions", ""), ...versions);
    this.showState();
  },

  // The visit itself first, since that is what the reader waits for.
  async showImages() {
    const { data } = this, turn = (this.turn = {}), current = () => this.turn === turn && this.data?.session === data.session;
    byId("there").hidden = !byId("beside").value;
    for (const [pane, session] of [[here, data.session], [there, byId("beside").value]]) {
      const shown = data.visits.find((one) => one.session === session);
      if (!shown) continue;
      const [sequence, image, masks] = await this.layersOf(shown);
      if (!current()) return;
      if (pane === there && pane.masksFrom !== masks.brain) {
        pane.setMasks(masks, shown.fromView);
        pane.masksFrom = masks.brain;
      }
      pane.setLesions(shown.lesions, shown.toView);
      if (pane.layer !== image) await pane.setImage(image, shown.fromView);
      pane.frame.querySelector(".caption").textContent = `${shown.caption}: ${SEQUENCE_TITLES[sequence]}`;
    }
    viewer.draw();
  },

  showState() {
    markWidget.versions = this.editor?.versions ?? {};
    byId("save").disabled = !this.unsaved || Boolean(this.saving);
    byId("undo").disabled = !this.editor?.done.length;
    byId("redo").disabled = !this.editor?.undone.length;
    byId("history").hidden = !this.data?.history?.length;
    byId("findings").classList.toggle("stale", this.unsaved || Boolean(this.saving));
  },

  changed() {
    this.keepDraft(this.editor.changes());
    if (!this.saving) say(this.unsaved ? "Not saved. The numbers below are those of the saved mask." : "");
    viewer.draw();
  },

  // Another tab may have stored its own draft of this visit since, and that one is not this tab's to remove.
  keepDraft(changes) {
    this.changes = changes;
    try {
      if (this.unsaved) localStorage.setItem(this.draftKey, (this.draft = JSON.stringify({ versions: this.editor.versions, changes })));
      else if (localStorage.getItem(this.draftKey) === this.draft) localStorage.removeItem(this.draftKey);
    } catch { /* storage is full or off; leaving the page is still guarded */ }
    this.showState();
  },

  async recoverDraft() {
    try { this.draft = localStorage.getItem(this.draftKey); } catch { return; }
    if (!this.draft) return;
    const { versions, changes } = JSON.parse(this.draft);
    if (JSON.stringify(versions) !== JSON.stringify(this.editor.versions)) {
      const answer = await askUser("You left corrections unsaved here, and the mask has been changed since.", ["Put mine on top", "Discard mine"]);
      if (answer === "Discard mine") return this.keepDraft({});
    }
    this.putBack(changes);
  },

  putBack(changes) {
    const outside = this.editor.apply(changes);
    this.keepDraft(this.editor.changes());
    if (this.unsaved) say(`Your unsaved corrections are back${outside ? `, but for ${outside} voxels outside the new masks` : ""}. Check them, and save.`);
  },

  // Resolves to whether the masks on disk now are those on the screen.
  async save() {
    while (this.saving) if (!(await this.saving)) return false;
    if (!this.unsaved) return true;
    this.saving = this.write().finally(() => { this.saving = null; this.showState(); });
    this.showState();
    return (await this.saving) && !this.unsaved;
  },

  async write() {
    const { names, editor, changes } = this;
    say(changes.brain ? "Saving. A new brain mask takes a little longer…" : "Saving…");
    try {
      editor.versions = (await (await ask("save", { ...names, versions: editor.versions, changes })).json()).versions;
    } catch (error) {
      say(`Not saved: ${error.message} Your corrections are kept in this browser.`, true);
      if (error.status !== 409) return false;
      const answer = await askUser(`${error.message} Nothing was overwritten.`, ["Load it, and put mine on top", "Load it, and discard mine", "Stay"]);
      if (answer.endsWith("discard mine")) this.keepDraft({});
      if (answer.startsWith("Load")) await this.reopen(this.changes);
      return false;
    }
    editor.markSaved(changes);
    this.keepDraft(editor.changes());
    try {
      await this.refresh({ afterSave: true });
      say(this.unsaved ? "What you changed during the save is not saved yet." : "Saved.");
    } catch (error) {
      say(`Saved, but not measured: ${error.message}`, true);
      return false;
    }
    return true;
  },

  // The tables again. A mask that has changed on disk is loaded anew. Unsaved work goes on top only if the change is
  // the network's answer to this tab's own save; any other is for the next save to ask about.
  async refresh({ afterSave = false } = {}) {
    const { names } = this, data = await this.describe(names);
    if (names !== this.names) return;
    const changed = JSON.stringify(data.versions) !== JSON.stringify(this.editor?.versions);
    if (changed && (afterSave || !this.unsaved)) return this.reopen(this.changes);
    this.showFindings(data);
    if (data.space) await this.showImages();
  },

  reopen(carried) {
    const { position, zoom, center, space } = viewer;
    return this.open(this.names, { carried, view: space && { shape: space.shape, state: { position, zoom, center } } });
  },
};
