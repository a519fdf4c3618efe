// Files made from a session's summary.

import { decodeMask } from "./gazeseg.js";
import { canvasOf } from "./view.js";

export function saveMask({ mask, width, height }, name) {
  const canvas = canvasOf(width, height);
  const pixels = new ImageData(width, height);
  const [black, white] = new Uint32Array(new Uint8Array([0, 0, 0, 255, 255, 255, 255, 255]).buffer);
  const words = new Uint32Array(pixels.data.buffer);
  decodeMask(mask).forEach((inside, at) => (words[at] = inside ? white : black));
  canvas.getContext("2d").putImageData(pixels, 0, 0);
  return saveCanvas(canvas, `${stem(name)}-mask.png`);
}

/** `layers` are the image and the canvases over it. */
export function saveOverlay(layers, name) {
  const canvas = canvasOf(layers.at(-1).width, layers.at(-1).height);
  for (const layer of layers) canvas.getContext("2d").drawImage(layer, 0, 0, canvas.width, canvas.height);
  return saveCanvas(canvas, `${stem(name)}-overlay.png`);
}

export function saveCoco({ width, height, model, objects }, name) {
  const labels = [...new Set(["object", ...objects.map(({ label = "object" }) => label)])];
  const coco = {
    info: { description: `Objects labelled by gazeseg's model ${model}` },
    images: [{ id: 1, file_name: name, width, height }],
    categories: labels.map((label, index) => ({ id: index + 1, name: label })),
    annotations: objects.map(({ id, mask, bbox, area, score, duration_ms, label = "object" }) => (
      { id, image_id: 1, category_id: labels.indexOf(label) + 1, iscrowd: 0, segmentation: mask, bbox, area, score, duration_ms }
    )),
  };
  save(new Blob([JSON.stringify(coco)], { type: "application/json" }), `${stem(name)}-coco.json`);
}

export const stem = (name) => name.replace(/\.\w+$/, "");

async function saveCanvas(canvas, name) {
  const blob = await new Promise((resolve) => canvas.toBlob(resolve));
  if (!blob) throw new Error("This browser cannot make a PNG so large. Save the COCO JSON instead.");
  save(blob, name);
}

export function save(blob, name) {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}
