// Corrections to one visit's masks, which are arrays on the viewer's space. Nothing here knows the page.
class Editor {
  constructor(masks, space) {
    Object.assign(this, { masks, space, done: [], undone: [], step: null, onChange: () => {} });
    this.markSaved();
  }

  // `changes` are those that were written; any that were made meanwhile stay unsaved.
  markSaved(changes) {
    if (changes) this.eachVoxel(changes, (kind, index, label) => { this.saved[kind][index] = label; });
    else this.saved = Object.fromEntries(Object.entries(this.masks).map(([kind, data]) => [kind, data.slice()]));
  }

  // By mask, the runs that differ from the saved one: [i, j, k, length, label] on the scan's whole grid, in RAS order.
  changes() {
    const [nx, ny] = this.space.shape, [di, dj, dk] = this.space.offset, found = {};
    for (const [kind, data] of Object.entries(this.masks)) {
      const saved = this.saved[kind];
      for (let index = 0; index < data.length; index++) {
        if (data[index] === saved[index]) continue;
        const first = index;
        while ((index + 1) % nx && data[index + 1] === data[first] && saved[index + 1] !== data[first]) index++;
        (found[kind] ??= []).push([(first % nx) + di, (Math.floor(first / nx) % ny) + dj, Math.floor(first / nx / ny) + dk, index - first + 1, data[first]]);
      }
    }
    return found;
  }

  // Returns the number of voxels that lie outside the space, as they can after someone else has changed a mask.
  eachVoxel(changes, use) {
    const { shape, offset } = this.space;
    let outside = 0;
    for (const [kind, runs] of Object.entries(changes)) {
      for (const [first, j, k, length, label] of runs) {
        for (let i = first; i < first + length; i++) {
          const voxel = [i, j, k].map((value, axis) => value - offset[axis]);
          if (this.masks[kind] && voxel.every((value, axis) => value >= 0 && value < shape[axis])) use(kind, this.indexOf(voxel), label);
          else outside += label ? 1 : 0;
        }
      }
    }
    return outside;
  }

  indexOf([i, j, k]) {
    return i + this.space.shape[0] * (j + this.space.shape[1] * k);
  }

  set(kind, index, label) {
    const before = this.masks[kind][index];
    if (before === label) return;
    ((this.step ??= {})[kind] ??= []).push(index, before);
    this.masks[kind][index] = label;
  }

  // What was set since the last call is one step to undo.
  finish() {
    if (!this.step) return;
    this.done.push(this.step);
    Object.assign(this, { step: null, undone: [] });
    this.onChange();
  }

  undo() { this.reverse(this.done, this.undone); }

  redo() { this.reverse(this.undone, this.done); }

  reverse(from, to) {
    if (this.step || !from.length) return;
    for (const [kind, pairs] of Object.entries(from.pop())) {
      for (let at = pairs.length - 2; at >= 0; at -= 2) this.set(kind, pairs[at], pairs[at + 1]);
    }
    to.push(this.step ?? {});
    this.step = null;
    this.onChange();
  }

  apply(changes) {
    const outside = this.eachVoxel(changes, (kind, index, label) => this.set(kind, index, label));
    this.finish();
    return outside;
  }

  replace(kind, data) {
    data.forEach((label, index) => this.set(kind, index, label));
    this.finish();
  }

  // The voxels of one label that touch, by face, edge or corner, as a lesion's do. With `normal`, in that slice alone.
  // Returns how many there were.
  relabelPiece(kind, voxel, label, normal) {
    const { shape } = this.space, data = this.masks[kind], old = data[this.indexOf(voxel)];
    if (!old || old === label) return 0;
    const reach = [0, 1, 2].map((axis) => (axis === normal ? 0 : 1)), queue = [this.indexOf(voxel)];
    this.set(kind, queue[0], label);
    for (const index of queue) {
      const center = [index % shape[0], Math.floor(index / shape[0]) % shape[1], Math.floor(index / shape[0] / shape[1])];
      this.around(center, reach, (next) => {
        if (data[next] !== old) return;
        this.set(kind, next, label);
        queue.push(next);
      });
    }
    this.finish();
    return queue.length;
  }

  // The voxels whose centers lie within the radius, and always the one under the point. Without `normal`, a ball.
  dab(kind, point, label, radiusMm, normal, allowed) {
    const spacing = columnLengths(this.space.toWorld), center = point.map(Math.round);
    const reach = spacing.map((mm, axis) => (axis === normal ? 0 : Math.ceil(radiusMm / mm)));
    this.around(center, reach, (index, i, j, k) => {
      const inside = Math.hypot((i - point[0]) * spacing[0], (j - point[1]) * spacing[1], (k - point[2]) * spacing[2]) <= radiusMm;
      if ((inside || (i === center[0] && j === center[1] && k === center[2])) && allowed(index)) this.set(kind, index, label);
    });
  }

  around(center, reach, use) {
    const { shape } = this.space;
    const first = center.map((voxel, axis) => Math.max(voxel - reach[axis], 0)), last = center.map((voxel, axis) => Math.min(voxel + reach[axis], shape[axis] - 1));
    for (let k = first[2]; k <= last[2]; k++) {
      for (let j = first[1]; j <= last[1]; j++) {
        for (let i = first[0]; i <= last[0]; i++) use(i + shape[0] * (j + shape[1] * k), i, j, k);
      }
    }
  }
}
