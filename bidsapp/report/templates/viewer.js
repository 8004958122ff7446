// The viewer of the subject's page and of `gliometry review`. NiiVue draws the images. The masks, diameters and crosshair
// lie on a canvas above it, so that they keep their own grid under a finer image, and a brush stroke uploads no volume.
//
// A grid is {shape, toWorld, toVoxel}; a layer is a grid with 8-bit `data`, first axis fastest. All panes share one grid,
// the viewer's `space`, whose axes run right, anterior and superior. Positions are in its voxels.
const IDENTITY = [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]];
const PLANES = [{ across: 0, up: 1, normal: 2 }, { across: 0, up: 2, normal: 1 }, { across: 1, up: 2, normal: 0 }]; // in NiiVue's order
const BRAIN_COLOR = "#f0e442", DIAMETER_COLOR = "#ff3030", MAX_SHOWN_VOXELS = 6e7, SLAB_SLICES = 7;
const multiply = (...all) => all.reduce((a, b) => a.map((row) => b[0].map((_, j) => row.reduce((sum, value, k) => sum + value * b[k][j], 0))));
const moved = (matrix, [x, y, z]) => matrix.slice(0, 3).map((row) => row[0] * x + row[1] * y + row[2] * z + row[3]);
const columnLengths = (matrix) => [0, 1, 2].map((axis) => Math.hypot(matrix[0][axis], matrix[1][axis], matrix[2][axis]));
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const scaling = (steps, starts) => IDENTITY.map((row, i) => (i < 3 ? [...row.slice(0, 3).map((one) => one * steps[i]), starts[i]] : row));
const stridesOf = (shape) => [1, shape[0], shape[0] * shape[1]];

// `toLayer` takes the voxels of `shape` to the layer's.
function resampled(layer, shape, toLayer, nearest) {
  const result = new Uint8Array(shape[0] * shape[1] * shape[2]), { data } = layer;
  const [nx, ny, nz] = layer.shape, slab = nx * ny, [dx, dy, dz] = toLayer.map((row) => row[0]);
  nearest ||= toLayer.flat().every((value) => Math.abs(value - Math.round(value)) < 1e-4);
  for (let k = 0, index = 0; k < shape[2]; k++) {
    for (let j = 0; j < shape[1]; j++) {
      let [x, y, z] = moved(toLayer, [0, j, k]);
      for (let i = 0; i < shape[0]; i++, index++, x += dx, y += dy, z += dz) {
        if (x <= -0.5 || y <= -0.5 || z <= -0.5 || x >= nx - 0.5 || y >= ny - 0.5 || z >= nz - 0.5) continue;
        if (nearest) {
          result[index] = data[((x + 0.5) | 0) + ((y + 0.5) | 0) * nx + ((z + 0.5) | 0) * slab];
          continue;
        }
        const x0 = x | 0, y0 = y | 0, z0 = z | 0, at = x0 + y0 * nx + z0 * slab;
        const u = x > 0 ? x - x0 : 0, v = y > 0 ? y - y0 : 0, w = z > 0 ? z - z0 : 0;
        const a = x0 < nx - 1 ? 1 : 0, b = y0 < ny - 1 ? nx : 0, c = z0 < nz - 1 ? slab : 0;
        const near = (data[at] * (1 - u) + data[at + a] * u) * (1 - v) + (data[at + b] * (1 - u) + data[at + a + b] * u) * v;
        const far = (data[at + c] * (1 - u) + data[at + a + c] * u) * (1 - v) + (data[at + b + c] * (1 - u) + data[at + a + b + c] * u) * v;
        result[index] = near * (1 - w) + far * w + 0.5;
      }
    }
  }
  return result;
}

class Pane {
  constructor(viewer, frame) {
    Object.assign(this, { viewer, frame, masks: {}, lesions: [], tiles: [] });
    [this.canvas, this.overlay] = [0, 1].map(() => frame.appendChild(document.createElement("canvas")));
  }

  start() {
    this.niivue ??= new niivue.Niivue({
      interactive: false, isResizeCanvas: false, isRadiologicalConvention: true, sagittalNoseLeft: true, multiplanarShowRender: 0,
      crosshairWidth: 0, showAllOrientationMarkers: true, fontColor: [1, 1, 1, 1], fontSizeScaling: 0, loadingText: "", logLevel: "error",
    });
    return (this.started ??= this.niivue.attachToCanvas(this.canvas, false));
  }

  // `fromView` and `toView` are between the worlds of the viewer's space and of this visit.
  placed(layer, fromView, nearest) {
    const { space } = this.viewer;
    return resampled(layer, space.shape, multiply(layer.toVoxel, fromView, space.toWorld), nearest);
  }

  setMasks(layers, fromView = IDENTITY) {
    this.masks = Object.fromEntries(Object.entries(layers).map(([kind, layer]) => [kind, this.placed(layer, fromView, true)]));
  }

  setLesions(lesions, toView = IDENTITY) {
    const toVoxel = multiply(this.viewer.space.toVoxel, toView);
    this.lesions = lesions.map((lesion) => ({ ...lesion, ends: lesion.ends.map((line) => line.map((end) => moved(toVoxel, end))) }));
  }

  async setImage(layer, fromView = IDENTITY) {
    Object.assign(this, { layer, toLayer: multiply(layer.toVoxel, fromView, this.viewer.space.toWorld), slab: null });
    await this.start();
    await this.load();
  }

  // Whether NiiVue has the slices that are to be shown.
  get loaded() {
    const { position, plane } = this.viewer, { slab } = this;
    return slab?.plane === plane && position.every((voxel, axis) => voxel >= slab.first[axis] && voxel < slab.first[axis] + slab.size[axis]);
  }

  load() {
    return (this.loading ??= (async () => {
      do await this.loadSlab(); while (this.layer && !this.loaded);
      this.loading = null;
      this.draw();
    })());
  }

  // Without a graphics card a whole volume takes seconds to upload, so one plane gets only the slices around its own.
  // An image that is finer than the space is shown on voxels that divide the space's, so it loses no detail.
  async loadSlab() {
    const { space, spacing, position, plane } = this.viewer, { layer, toLayer } = this, normal = PLANES[plane]?.normal;
    if (!layer) return;
    const size = space.shape.map((side, axis) => (axis === normal ? Math.min(SLAB_SLICES, side) : side));
    const first = size.map((side, axis) => clamp(position[axis] - (side >> 1), 0, space.shape[axis] - side));
    const parts = columnLengths(toLayer).map((voxels, axis) => (axis === normal ? 1 : Math.max(Math.ceil(voxels - 0.2), 1)));
    while (Math.max(...parts) > 1 && parts.reduce((count, part, axis) => count * part * size[axis], 1) > MAX_SHOWN_VOXELS) {
      parts[parts.indexOf(Math.max(...parts))] -= 1;
    }
    const shape = size.map((side, axis) => side * parts[axis]), mm = spacing.map((step, axis) => step / parts[axis]);
    const toSpace = scaling(parts.map((part) => 1 / part), parts.map((part, axis) => first[axis] + (1 / part - 1) / 2));
    const data = resampled(layer, shape, multiply(toLayer, toSpace));
    const centered = scaling(mm, mm.map((step, axis) => (-step * (shape[axis] - 1)) / 2));
    const volume = await niivue.NVImage.new(niivue.NVImage.createNiftiArray(shape, mm, centered.flat(), 2, data).buffer, "image.nii");
    if (layer !== this.layer) return;
    Object.assign(volume, { cal_min: 0, cal_max: layer.white ?? 255 });
    Object.assign(this, { slab: { plane, first, size }, drawn: null });
    this.niivue.volumes = [];
    this.niivue.opts.sliceType = plane;
    this.fit();
    this.niivue.addVolume(volume);
  }

  clear() {
    Object.assign(this, { layer: null, slab: null, masks: {}, lesions: [], tiles: [] });
    this.draw();
  }

  fit() {
    const [width, height] = [this.frame.clientWidth, this.frame.clientHeight].map((side) => Math.round(side * devicePixelRatio));
    for (const canvas of [this.canvas, this.overlay]) {
      if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    }
  }

  draw() {
    const { space, position, plane, zoom, center, spacing } = this.viewer, nv = this.niivue;
    if (this.layer && !this.loaded) return void (nv?.initialized && this.load());
    this.canvas.style.visibility = this.layer ? "" : "hidden";
    this.fit();
    const context = this.overlay.getContext("2d");
    context.clearRect(0, 0, this.overlay.width, this.overlay.height);
    if (!this.layer || !this.overlay.width) return;
    const state = JSON.stringify([plane < 3 ? position[PLANES[plane].normal] : position, plane, zoom, center, this.canvas.width, this.canvas.height]);
    if (state !== this.drawn) {
      nv.scene.crosshairPos = position.map((voxel, axis) => (voxel - this.slab.first[axis] + 0.5) / this.slab.size[axis]);
      nv.scene.pan2Dxyzmm = [...center.map((voxel, axis) => ((space.shape[axis] - 1) / 2 - voxel) * spacing[axis] * zoom), zoom];
      nv.drawScene();
      this.drawn = state;
      this.tiles = nv.screenSlices.map((slice, index) => this.tile(slice, index));
    }
    for (const tile of this.tiles) {
      context.save();
      context.beginPath();
      context.rect(...tile.box);
      context.clip();
      this.drawTile(context, tile);
      context.restore();
    }
  }

  // Where NiiVue has put a slice: voxel = start + step * pixel, across and up.
  tile(slice, index) {
    const plane = PLANES[slice.axCorSag], { shape } = this.viewer.space, [x, top, width, height] = slice.leftTopWidthHeight;
    const box = [Math.min(x, x + width), top, Math.abs(width), height], axes = [plane.across, plane.up];
    const corners = [[box[0] + 1, top + 1], [box[0] + box[2] - 1, top + height - 1]];
    const [first, last] = corners.map((corner) => this.niivue.screenXY2TextureFrac(...corner, index, false));
    const step = axes.map((axis, i) => ((last[axis] - first[axis]) * shape[axis]) / (corners[1][i] - corners[0][i]));
    const start = axes.map((axis, i) => first[axis] * shape[axis] - 0.5 - step[i] * corners[0][i]);
    return { ...plane, box, step, start, pixel: (voxel) => axes.map((axis, i) => (voxel[axis] - start[i]) / step[i]) };
  }

  // The place under the pointer, in voxels that are not rounded. A drag stays with the tile that it began in.
  locate(event, within) {
    const { left, top } = this.overlay.getBoundingClientRect();
    const [x, y] = [event.clientX - left, event.clientY - top].map((value) => value * devicePixelRatio);
    const tile = within ?? this.tiles.find(({ box }) => x >= box[0] && x < box[0] + box[2] && y >= box[1] && y < box[1] + box[3]);
    if (!tile) return null;
    const point = [...this.viewer.position];
    point[tile.across] = tile.start[0] + tile.step[0] * x;
    point[tile.up] = tile.start[1] + tile.step[1] * y;
    return { tile, point };
  }

  drawTile(context, tile) {
    const { position, shown, colors, cursor, spacing } = this.viewer;
    const stroke = (path, color, width) => {
      Object.assign(context, { strokeStyle: color, lineWidth: width * devicePixelRatio });
      context.stroke(path);
    };
    if (shown.brain && this.masks.brain) stroke(this.outlines(this.masks.brain, tile)[1]?.edge ?? new Path2D(), BRAIN_COLOR, 1);
    if (shown.tumor && this.masks.tumor) {
      for (const [label, { edge, area }] of Object.entries(this.outlines(this.masks.tumor, tile))) {
        context.fillStyle = `${colors[label]}30`;
        context.fill(area);
        stroke(edge, colors[label], 1.3);
      }
    }
    const lines = new Path2D();
    for (const { ends } of shown.tumor ? this.lesions.filter((lesion) => lesion.drawn) : []) {
      // Another visit's slice is tilted against this one.
      const offMm = Math.abs((ends[0][0][2] + ends[0][1][2]) / 2 - position[2]) * spacing[2];
      for (const [from, to] of tile.normal === 2 && offMm <= spacing[2] / 2 + 0.01 ? ends : []) {
        lines.moveTo(...tile.pixel(from));
        lines.lineTo(...tile.pixel(to));
      }
    }
    stroke(lines, "#000", 3.5);
    stroke(lines, DIAMETER_COLOR, 1.8);
    const [x, y] = tile.pixel(position), cross = new Path2D();
    for (const [dx, dy] of [[1, 0], [-1, 0], [0, 1], [0, -1]].map((way) => way.map((one) => one * devicePixelRatio))) {
      cross.moveTo(x + 6 * dx, y + 6 * dy);
      cross.lineTo(x + 18 * dx, y + 18 * dy);
    }
    stroke(cross, "#000", 3);
    stroke(cross, "#7CFC00", 1.2);
    if (cursor?.normal === tile.normal) {
      const ring = new Path2D();
      ring.arc(...tile.pixel(cursor.point), cursor.radiusMm / spacing[tile.across] / Math.abs(tile.step[0]), 0, 2 * Math.PI);
      stroke(ring, "#000", 2.5);
      stroke(ring, "#fff", 1);
    }
  }

  // For each label in the slice, its edge and its area as paths.
  outlines(mask, { across, up, normal, step, start }) {
    const { space: { shape }, position } = this.viewer, strides = stridesOf(shape), paths = {};
    const at = (i, j) => (i < 0 || j < 0 || i >= shape[across] || j >= shape[up] ? 0 : mask[position[normal] * strides[normal] + i * strides[across] + j * strides[up]]);
    const x = (i) => (i - 0.5 - start[0]) / step[0], y = (j) => (j - 0.5 - start[1]) / step[1];
    for (let j = 0; j < shape[up]; j++) {
      for (let i = 0, from = 0; i < shape[across]; i++) {
        const label = at(i, j);
        if (!label) continue;
        const { edge, area } = (paths[label] ??= { edge: new Path2D(), area: new Path2D() });
        const line = (i0, j0, i1, j1) => { edge.moveTo(x(i0), y(j0)); edge.lineTo(x(i1), y(j1)); };
        if (at(i - 1, j) !== label) line((from = i), j, i, j + 1);
        if (at(i, j - 1) !== label) line(i, j, i + 1, j);
        if (at(i, j + 1) !== label) line(i, j + 1, i + 1, j + 1);
        if (at(i + 1, j) !== label) {
          line(i + 1, j, i + 1, j + 1);
          area.rect(x(from), y(j), x(i + 1) - x(from), y(j + 1) - y(j));
        }
      }
    }
    return paths;
  }
}

class Viewer {
  // `tool(pane, place, event)`, if it is set, gets the left button first, and may return {move, end} to take the drag.
  constructor(frames, colors) {
    Object.assign(this, { colors, plane: 0, zoom: 1, shown: { tumor: true, brain: true }, onDraw: () => {} });
    this.panes = frames.map((frame) => new Pane(this, frame));
    for (const pane of this.panes) {
      new ResizeObserver(() => this.draw()).observe(pane.frame);
      pane.overlay.addEventListener("contextmenu", (event) => event.preventDefault());
      pane.overlay.addEventListener("pointerdown", (event) => this.drag(pane, event));
      pane.overlay.addEventListener("wheel", (event) => {
        const place = pane.locate(event);
        if (!place || !event.deltaY) return;
        event.preventDefault();
        if (event.ctrlKey || event.metaKey) this.zoomBy(event.deltaY < 0 ? 1.15 : 1 / 1.15, place.point);
        else this.step(-Math.sign(event.deltaY), place.tile.normal);
      });
    }
  }

  setSpace(space) {
    const center = space.shape.map((side) => (side - 1) / 2);
    Object.assign(this, { space, center, zoom: 1, spacing: columnLengths(space.toWorld), position: center.map(Math.round) });
    this.panes.forEach((pane) => pane.clear());
  }

  goTo(point, { recenter = false } = {}) {
    this.position = point.map((voxel, axis) => clamp(Math.round(voxel), 0, this.space.shape[axis] - 1));
    if (recenter && this.zoom > 1) this.center = [...this.position];
    this.draw();
  }

  step(slices, axis = PLANES[this.plane % 3].normal) {
    this.goTo(this.position.with(axis, this.position[axis] + slices));
  }

  zoomBy(factor, about = this.position) {
    const zoom = clamp(this.zoom * factor, 1, 12);
    this.center = this.center.map((voxel, axis) => (zoom === 1 ? (this.space.shape[axis] - 1) / 2 : about[axis] + ((voxel - about[axis]) * this.zoom) / zoom));
    this.zoom = zoom;
    this.draw();
  }

  drag(pane, event) {
    const place = pane.locate(event);
    if (!place) return;
    const { tile, point } = place, center = this.center, white = pane.niivue.volumes[0].cal_max;
    let action;
    if (event.button === 1 || event.shiftKey) {
      action = { move: (now) => { this.center = center.map((voxel, axis) => voxel + point[axis] - now[axis]); this.draw(); } };
    } else if (event.button === 2) {
      action = {
        move: (_, { clientY }) => {
          pane.layer.white = pane.niivue.volumes[0].cal_max = clamp(white * 2 ** ((clientY - event.clientY) / 200), 20, 500);
          this.brightened = pane;
          this.draw();
        },
      };
    } else {
      action = this.tool?.(pane, place, event) ?? { move: (now) => this.goTo(now) };
    }
    action.move?.(point, event);
    const done = new AbortController(), until = { signal: done.signal };
    pane.overlay.setPointerCapture(event.pointerId);
    pane.overlay.addEventListener("pointermove", (next) => action.move?.(pane.locate(next, tile).point, next), until);
    for (const name of ["pointerup", "pointercancel"]) {
      pane.overlay.addEventListener(name, () => { done.abort(); action.end?.(); }, until);
    }
  }

  // Once a frame, however many things ask.
  draw() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      if (!this.space) return;
      this.brightened?.niivue.updateGLVolume();
      this.brightened = null;
      this.panes.forEach((pane) => pane.draw());
      this.onDraw();
    });
  }
}
