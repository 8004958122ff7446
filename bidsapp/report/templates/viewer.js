// The overlay switch, and NiiVue, which is unpacked only when it is first asked for.
const overlays = document.getElementById("overlays");
const bytes = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
let viewer, library, openButton;

overlays.addEventListener("change", () => {
  document.body.classList.toggle("hide-overlays", !overlays.checked);
  if (viewer?.volumes[1]) viewer.setOpacity(1, overlays.checked ? 0.5 : 0);
});
window.addEventListener("beforeprint", () => document.querySelectorAll("details").forEach((part) => { part.open = true; }));

async function unpackLibrary() {
  const packed = new Blob([bytes(document.getElementById("niivue").textContent)]);
  const script = document.createElement("script");
  script.textContent = await new Response(packed.stream().pipeThrough(new DecompressionStream("gzip"))).text();
  document.head.append(script);
}

// One viewer moves from session to session, since a browser allows only a few WebGL canvases.
async function openViewer(button) {
  await (library ??= unpackLibrary());
  if (!viewer) {
    const frame = Object.assign(document.createElement("div"), { className: "viewer" });
    button.parentElement.after(frame);
    const made = new niivue.Niivue({ isRadiologicalConvention: true, sagittalNoseLeft: true, multiplanarShowRender: 0, dragAndDropEnabled: false,
      crosshairWidth: 0.3, crosshairColor: [1, 1, 1, 0.6], logLevel: "error" });
    await made.attachToCanvas(frame.appendChild(document.createElement("canvas")));
    viewer = made;
  }
  button.parentElement.after(viewer.canvas.parentElement);
  while (viewer.volumes.length) viewer.removeVolumeByIndex(0);
  for (const text of button.dataset.volumes.split(" ")) {
    viewer.addVolume(await niivue.NVImage.new(bytes(text).buffer, "volume.nii.gz"));
  }
  if (viewer.volumes[1]) {
    const channel = (index) => [0, ...LABEL_RGB.map((color) => color[index])];
    viewer.volumes[1].setColormapLabel({ R: channel(0), G: channel(1), B: channel(2), A: [0, 255, 255, 255, 255], I: [0, 1, 2, 3, 4] });
    viewer.setOpacity(1, overlays.checked ? 0.5 : 0);
  }
  if (openButton) openButton.disabled = false;
  (openButton = button).disabled = true;
}

for (const button of document.querySelectorAll(".open-viewer")) {
  button.addEventListener("click", () => openViewer(button).catch((error) => {
    button.textContent = `The viewer needs WebGL 2 (${error.message})`;
  }));
}
