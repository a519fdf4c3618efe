// What a session has shown so far, and its drawing on the two canvases over the image.

import { decodeMask } from "./gazeseg.js";

const COLOURS = ["#00c2ff", "#ffb000", "#ff4f9a", "#3ddc84", "#a78bfa", "#ff6b3d", "#f7f052", "#2dd4bf"];
const LONGEST_SIDE = 1400;
const SCANPATH_LENGTH = 40;

export const colourOf = (id) => COLOURS[(id - 1) % COLOURS.length];

export function canvasOf(width, height) {
  return Object.assign(document.createElement("canvas"), { width, height });
}

export class View {
  objects = new Map();
  fixations = [];
  clicks = [];
  current = null; // the object that gaze is on, or that clicks refine
  cursor = null;
  density = null;
  layers = {};
  #masks;
  #marks;
  #masksAreStale = true;
  #isScheduled = false;

  constructor(masks, marks) {
    [this.#masks, this.#marks] = [masks, marks];
  }

  /** Starts again from a session's summary. */
  reset({ image_id, width, height, sigma_px, objects, fixations }) {
    Object.assign(this, { imageId: image_id, width, height, sigma: sigma_px, current: null, density: null });
    this.scale = LONGEST_SIDE / Math.max(width, height);
    for (const canvas of [this.#masks, this.#marks]) {
      Object.assign(canvas, { width: Math.ceil(width * this.scale), height: Math.ceil(height * this.scale) });
    }
    this.objects.clear();
    this.fixations = [];
    objects.forEach((object) => this.setObject(object));
    fixations.filter((fixation) => fixation.image_id === image_id).forEach((fixation) => this.addFixation(fixation));
    this.redraw();
  }

  setObject({ id, mask, bbox, area, label, name }) {
    const known = this.objects.get(id) ?? { id, totalMs: 0 };
    if (area) this.objects.set(id, { ...known, bbox, area, label, name, ...this.#tint(id, mask, bbox) });
    else this.objects.delete(id);
  }

  addFixation(fixation) {
    this.fixations = [...this.fixations.slice(1 - SCANPATH_LENGTH), fixation];
    const object = this.objects.get(fixation.object);
    if (object) object.totalMs += fixation.duration_ms;
  }

  /** Colours the server's grey map: clear, then red, then yellow. */
  async setDensity(png) {
    const grey = Object.assign(new Image(), { src: `data:image/png;base64,${png}` });
    await grey.decode();
    const canvas = canvasOf(Math.ceil(this.#masks.width / 3), Math.ceil(this.#masks.height / 3));
    const context = canvas.getContext("2d");
    context.drawImage(grey, 0, 0, canvas.width, canvas.height);
    const pixels = context.getImageData(0, 0, canvas.width, canvas.height);
    for (let at = 0; at < pixels.data.length; at += 4) {
      const level = Math.sqrt(pixels.data[at] / 255);
      pixels.data.set([255, 40 + 215 * level ** 3, 60, 215 * level], at);
    }
    context.putImageData(pixels, 0, 0);
    this.density = canvas;
    this.redraw();
  }

  /** The cursor moves far more often than masks change, so it can be drawn alone. */
  redraw({ onlyMarks = false } = {}) {
    this.#masksAreStale ||= !onlyMarks;
    if (this.#isScheduled || !this.imageId) return;
    this.#isScheduled = true;
    requestAnimationFrame(() => {
      if (this.#masksAreStale) this.#drawMasks();
      this.#drawMarks();
      this.#isScheduled = this.#masksAreStale = false;
    });
  }

  #tint(id, mask, [x, y, width, height]) {
    const { width: across, height: down } = this.#masks;
    const inside = decodeMask(mask, across, down);
    const [left, top] = [Math.floor((x * across) / this.width), Math.floor((y * down) / this.height)];
    const layer = canvasOf(Math.ceil(width * this.scale) + 2, Math.ceil(height * this.scale) + 2);
    const pixels = new ImageData(layer.width, layer.height);
    const colour = [1, 3, 5].map((at) => parseInt(colourOf(id).slice(at, at + 2), 16));
    const [fill, edge] = new Uint32Array(new Uint8Array([...colour, 95, ...colour, 255]).buffer);
    const words = new Uint32Array(pixels.data.buffer);
    let badge = null;
    for (let row = 0; row < layer.height; row++) {
      for (let column = 0; column < Math.min(layer.width, across - left); column++) {
        const at = (top + row) * across + left + column;
        if (!inside[at]) continue;
        badge ??= [left + column, top + row];
        const isCore = inside[at - 3] && inside[at + 3] && inside[at - 3 * across] && inside[at + 3 * across];
        words[row * layer.width + column] = isCore ? fill : edge;
      }
    }
    layer.getContext("2d").putImageData(pixels, 0, 0);
    return { layer, left, top, badge: badge ?? [left, top] };
  }

  #drawMasks() {
    const context = this.#masks.getContext("2d");
    context.reset();
    for (const { id, layer, left, top } of this.layers.objects ? this.objects.values() : []) {
      context.globalAlpha = id === this.current || this.current === null ? 1 : 0.65;
      context.drawImage(layer, left, top);
    }
    context.globalAlpha = 1;
    if (this.layers.density && this.density) context.drawImage(this.density, 0, 0, this.#masks.width, this.#masks.height);
  }

  #drawMarks() {
    const context = this.#marks.getContext("2d");
    context.reset();
    const unit = this.#marks.width / (this.#marks.clientWidth || this.#marks.width); // one CSS pixel
    const placeOf = ({ x, y }) => [x * this.scale, y * this.scale];
    const disc = ([x, y], radius, fill, stroke, text = "", ink = "#fff") => {
      context.beginPath();
      context.arc(x, y, radius, 0, 2 * Math.PI);
      Object.assign(context, { fillStyle: fill, strokeStyle: stroke });
      context.fill();
      context.stroke();
      context.fillStyle = ink;
      context.fillText(text, x, y + unit);
    };
    Object.assign(context, { lineWidth: 1.5 * unit, lineJoin: "round", textAlign: "center", textBaseline: "middle" });
    context.font = `bold ${13 * unit}px system-ui, sans-serif`;

    if (this.layers.scanpath) {
      context.strokeStyle = "#ffffffb0";
      context.beginPath();
      this.fixations.forEach((fixation) => context.lineTo(...placeOf(fixation)));
      context.stroke();
      for (const fixation of this.fixations) {
        const radius = (3 + Math.sqrt(Math.min(fixation.duration_ms, 2000)) / 4) * unit;
        disc(placeOf(fixation), radius, this.objects.has(fixation.object) ? colourOf(fixation.object) : "#0b0f17a0", "#fff");
      }
    }
    for (const { id, badge: [x, y] } of this.layers.objects ? this.objects.values() : []) {
      const clamp = (value, most) => Math.min(Math.max(value, 12 * unit), most - 12 * unit);
      disc([clamp(x, this.#marks.width), clamp(y, this.#marks.height)], 11 * unit, "#0b0f17", colourOf(id), id, colourOf(id));
    }
    for (const click of this.clicks) {
      disc(placeOf(click), 8 * unit, click.positive ? "#1a7f37" : "#cf222e", "#fff", click.positive ? "+" : "−");
    }
    const gaze = this.cursor ?? this.fixations.at(-1);
    if (gaze && this.layers.sigma) {
      context.setLineDash([5 * unit, 4 * unit]);
      disc(placeOf(gaze), this.sigma * this.scale, "#ffffff22", "#fff");
      context.setLineDash([]);
    }
    if (this.cursor) disc(placeOf(this.cursor), 3 * unit, "#fff", "#000");
  }
}
