// The buttons, keys and tools of the review page.
const reported = (work) => Promise.resolve(work).catch((error) => say(error.message, true));
const on = (id, name, handle) => byId(id).addEventListener(name, (event) => reported(handle(event)));

function go(step) {
  const row = workList.neighbor(visit.names, step);
  return row ? visit.leaveFor(row) : say(`This is the ${step > 0 ? "last" : "first"} session in the list.`);
}

// Only masks that are on the screen, and saved, are accepted.
async function accept() {
  const { editor } = visit;
  if (!document.body.dataset.open) return say("Not accepted: the visit is not on the screen yet.", true);
  if (!(await visit.save())) return undefined;
  if (visit.editor !== editor) return say("The tumor was drawn again inside the new brain mask. Look at it, and then accept.", true);
  return (await marks.write(markWidget, "review", "accepted")) && go(1);
}

// The dialog opens at once, so that no letter of the reason is taken for a key.
async function reject() {
  const dialog = byId("rejection"), closed = new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  Object.assign(dialog, { returnValue: "" }).showModal();
  byId("reason").value = "";
  await visit.named;
  dialog.querySelector("p").textContent = `Reject ${document.title}? Nothing that was measured in it will count.`;
  await closed;
  if (dialog.returnValue !== "reject" || !(await marks.write(markWidget, "review", "rejected")) || !byId("reason").value) return;
  await marks.write(markWidget, "note", [markWidget.dataset.note, byId("reason").value].filter(Boolean).join("; "));
}

// The brightness of the sequence that is shown, at each of the mask's voxels.
function brightness() {
  return (here.layer.onSpace ??= here.placed(here.layer, IDENTITY, false));
}

function brush({ tile }, kind, label) {
  const radiusMm = brushRadiusMm(), normal = byId("ball").checked ? undefined : tile.normal, { editor } = visit;
  const [over, limit, level] = ["over", "limit", "level"].map((id) => byId(id).value), values = limit && brightness();
  const allowed = (index) => (!over || editor.masks.tumor?.[index] === Number(over)) && (!limit || values[index] >= Number(level) === (limit === "above"));
  let last;
  return {
    move(point) {
      // A quick hand leaves no gaps.
      const from = last ?? point, steps = Math.ceil(2 * Math.hypot(...point.map((voxel, axis) => voxel - from[axis]))) || 1;
      for (let step = 1; step <= steps; step++) {
        editor.dab(kind, from.map((voxel, axis) => voxel + ((point[axis] - voxel) * step) / steps), label, radiusMm, normal, allowed);
      }
      last = point;
      viewer.draw();
    },
    end: () => editor.finish(),
  };
}

const brushRadiusMm = () => clamp(Number(byId("radius").value) || 0, 0.1, 30);

viewer.tool = (pane, place, event) => {
  const tool = chosen("tool"), [kind, text] = byId("paint").value.split(" "), label = Number(text), voxel = place.point.map(Math.round);
  if (pane !== here || tool === "look" || !visit.editor) return undefined;
  if (!viewer.shown[kind]) document.querySelector(`[name=shown][value=${kind}]`).click(); // nothing is changed unseen
  if (voxel.some((value, axis) => value < 0 || value >= viewer.space.shape[axis])) return {};
  if (event.altKey) {
    byId("level").value = brightness()[visit.editor.indexOf(voxel)];
  } else if (tool === "brush") {
    return brush(place, kind, label);
  } else {
    const count = visit.editor.relabelPiece(kind, voxel, label, byId("one-slice").checked ? place.tile.normal : undefined);
    const ml = (count * viewer.spacing.reduce((a, b) => a * b)) / 1000;
    say(count ? `Changed a piece of ${ml.toFixed(2)} mL. Not saved.` : "There is no other label here to change.");
  }
  return {};
};

for (const name of ["pointermove", "pointerleave"]) {
  here.overlay.addEventListener(name, (event) => {
    if (document.activeElement.matches("[type=number]")) document.activeElement.blur(); // or it would take the keys 1 to 4
    const place = name === "pointermove" && chosen("tool") === "brush" && here.locate(event);
    if (place || viewer.cursor) viewer.draw();
    viewer.cursor = place ? { point: place.point, normal: place.tile.normal, radiusMm: brushRadiusMm() } : null;
  });
}

viewer.onDraw = () => {
  const slice = viewer.position[2] + (viewer.space.offset?.[2] ?? 0) + 1;
  byId("place").textContent = here.layer ? `axial slice ${slice}, at ${moved(viewer.space.toWorld, viewer.position).map((mm) => mm.toFixed(0)).join(", ")} mm` : "";
};

function showTool() {
  for (const part of document.querySelectorAll("[data-tool]")) part.hidden = part.dataset.tool !== chosen("tool");
  here.frame.classList.toggle("editing", chosen("tool") !== "look");
}

on("view-bar", "change", ({ target }) => {
  viewer.plane = Number(chosen("plane"));
  if (target.name === "shown") viewer.shown[target.value] = target.checked;
  viewer.draw();
  return visit.editor && visit.showImages();
});
on("edit-bar", "change", showTool);
on("history", "change", async ({ target }) => {
  const [kind, name] = target.value.split(" "), { editor } = visit;
  target.value = "";
  const layer = name && (await visit.layer(visit.names.session, kind, name));
  if (layer && editor === visit.editor) editor.replace(kind, here.placed(layer, IDENTITY, true));
});
on("findings", "click", (event) => {
  const { lesion, session } = event.target.closest("tr")?.dataset ?? {};
  if (event.target.closest("a")) {
    event.preventDefault();
    return visit.leaveFor({ subject: visit.names.subject, session });
  }
  const found = here.lesions.find(({ id }) => id === Number(lesion));
  return found && viewer.goTo(midpoint(found.ends[0]), { recenter: true });
});
on("run-group", "click", async ({ target }) => {
  if (!(await visit.save())) return;
  target.disabled = true;
  say("Running the group level…");
  const { failures } = await (await ask("group", {}).finally(() => { target.disabled = false; })).json();
  say(`The group page and tables are up to date${failures ? `, but ${failures} failed: see Left out there` : ""}.`, failures > 0);
});
const CLICKS = {
  next: () => go(1), previous: () => go(-1), accept, reject,
  undo: () => visit.editor?.undo(), redo: () => visit.editor?.redo(), save: () => visit.save(), help: () => byId("keys").showModal(),
};
Object.entries(CLICKS).forEach(([id, handle]) => on(id, "click", handle));

// A rejection changes the patient's calls, and so does taking one back.
markWidget.addEventListener("mark", () => {
  const wasRejected = visit.data?.mark.review === "rejected";
  workList.update(markWidget.dataset, markWidget.dataset);
  if (visit.data && (visit.editor || !visit.data.space) && wasRejected !== (markWidget.dataset.review === "rejected")) reported(visit.refresh());
});

const choose = (name, value) => () => document.querySelector(`[name=${name}][value="${value}"]`).click();
const KEYS = {
  n: CLICKS.next, p: CLICKS.previous, a: CLICKS.accept, r: CLICKS.reject, "?": CLICKS.help, "/": () => byId("search").focus(),
  1: choose("sequence", "t1c"), 2: choose("sequence", "flair"), 3: choose("sequence", "t2"), 4: choose("sequence", "t1"),
  l: choose("tool", "look"), f: choose("tool", "piece"), b: choose("tool", "brush"), v: () => choose("plane", (viewer.plane + 1) % 4)(),
  arrowup: () => here.layer && viewer.step(1), arrowdown: () => here.layer && viewer.step(-1),
  "+": () => here.layer && viewer.zoomBy(1.3), "=": () => KEYS["+"](), "-": () => here.layer && viewer.zoomBy(1 / 1.3),
  "[": () => byId("radius").stepDown(), "]": () => byId("radius").stepUp(),
  " ": () => {
    const wanted = !viewer.shown.tumor;
    for (const box of document.querySelectorAll("[name=shown]")) if (box.checked !== wanted) box.click();
  },
};
document.addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase(), command = event.ctrlKey || event.metaKey;
  const typing = event.target.matches("input:not([type=radio], [type=checkbox]), select");
  if (document.querySelector("dialog[open]") || (event.altKey && !command)) return;
  if (typing && ["enter", "escape"].includes(key)) event.target.blur();
  const handle = command ? { s: CLICKS.save, ...(!typing && { z: event.shiftKey ? CLICKS.redo : CLICKS.undo, y: CLICKS.redo }) }[key] : !typing && KEYS[key];
  if (!handle) return;
  event.preventDefault();
  // A key that is held down must not accept one session after another.
  if (!(event.repeat && key === "a")) reported(handle());
});
// A list would otherwise keep the keys that follow a choice from it.
document.addEventListener("change", ({ target }) => target.matches("select") && target.blur());
window.addEventListener("beforeunload", (event) => { if (visit.unsaved) event.preventDefault(); });

showTool();
reported((async () => {
  await workList.load();
  const row = workList.find(Object.fromEntries(new URLSearchParams(location.hash.slice(1)))) ?? workList.rows.find(({ review }) => !review) ?? workList.rows[0];
  if (!row) return say("No session has been through the participant level.", true);
  // The browser compiles NiiVue's shaders while the server reads the exam.
  return Promise.all([visit.open(row), new Promise((resolve) => setTimeout(resolve)).then(() => here.start())]);
})());
