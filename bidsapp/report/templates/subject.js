// The subject's page: the overlay switch, and the viewer, whose library and voxels are unpacked when first asked for.
const overlays = document.getElementById("overlays"), section = document.getElementById("viewer");
const unzipped = (response) => new Response(response.body.pipeThrough(new DecompressionStream("gzip")));
let viewer, opening;

overlays.addEventListener("change", () => {
  document.body.classList.toggle("hide-overlays", !overlays.checked);
  if (viewer) viewer.shown = { tumor: overlays.checked, brain: overlays.checked };
  viewer?.draw();
});

async function voxels(layer) {
  if (layer.data) return layer;
  const response = await fetch(layer.uri);
  if (!layer.uri.startsWith("data:image")) return Object.assign(layer, { data: new Uint8Array(await unzipped(response).arrayBuffer()) });
  const picture = await createImageBitmap(await response.blob());
  const context = new OffscreenCanvas(picture.width, picture.height).getContext("2d", { willReadFrequently: true });
  context.drawImage(picture, 0, 0);
  const colors = context.getImageData(0, 0, picture.width, picture.height).data, data = new Uint8Array(colors.length / 4);
  for (let index = 0; index < data.length; index++) data[index] = colors[4 * index];
  return Object.assign(layer, { data });
}

async function startViewer() {
  const library = await unzipped(await fetch(`data:;base64,${document.getElementById("niivue").textContent}`)).text();
  document.head.append(Object.assign(document.createElement("script"), { textContent: library }));
  viewer = new Viewer([section.querySelector(".pane")], LABEL_COLORS);
  viewer.shown = { tumor: overlays.checked, brain: overlays.checked };
  viewer.setSpace(VIEWED.space);
}

// The place stays as it is, unless `onTumor` asks for the visit's own.
async function showVisit(onTumor) {
  const choice = (name) => section.querySelector(`[name=${name}]:checked`).value;
  const visit = VIEWED.visits[choice("visit")], [pane] = viewer.panes;
  const image = (choice("sequence") === "flair" && visit.images.find(({ name }) => name === "flair")) || visit.images[0];
  await Promise.all([image, ...Object.values(visit.masks)].map(voxels));
  if (visit !== VIEWED.visits[choice("visit")]) return;
  viewer.plane = Number(choice("plane"));
  pane.setMasks(visit.masks, visit.fromView);
  pane.setLesions(visit.lesions, visit.toView);
  if (onTumor) viewer.goTo(moved(multiply(VIEWED.space.toVoxel, visit.toView), visit.lesions[0]?.ends[0][0].map((mm, axis) => (mm + visit.lesions[0].ends[0][1][axis]) / 2) ?? visit.focus));
  await pane.setImage(image, visit.fromView);
  section.querySelector("output").textContent = `${visit.caption}: ${SEQUENCE_TITLES[image.name]}`;
}

function update(onTumor) {
  (opening ??= startViewer()).then(() => showVisit(onTumor)).catch((error) => {
    section.querySelector("output").textContent = `The viewer needs WebGL 2 (${error.message})`;
  });
}

section?.addEventListener("change", () => update(false));
for (const button of document.querySelectorAll(".open-viewer")) {
  button.addEventListener("click", () => {
    section.querySelectorAll("[name=visit]")[VIEWED.visits.findIndex(({ session }) => session === button.dataset.session)].checked = true;
    section.hidden = false;
    section.scrollIntoView({ block: "nearest" });
    update(true);
  });
}
