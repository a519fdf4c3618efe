// The list of objects beside the image, each with a thumbnail and its total fixation time.

import { canvasOf, colourOf } from "./view.js";

const THUMBNAIL = 80;
const rows = new WeakMap();

export function listObjects(list, view, picture) {
  const objects = [...view.objects.values()];
  const longest = Math.max(1, ...objects.map((object) => object.totalMs));
  list.replaceChildren(
    ...objects.map((object) => {
      if (!rows.has(object)) rows.set(object, rowOf(object, picture));
      const row = rows.get(object);
      row.ariaCurrent = String(object.id === view.current);
      row.querySelector("output").textContent = `${(object.totalMs / 1000).toFixed(1)} s`;
      row.style.setProperty("--share", `${(100 * object.totalMs) / longest}%`);
      return row;
    }),
  );
}

function rowOf({ id, name: title, label = "Object", bbox: [x, y, width, height] }, picture) {
  const thumbnail = canvasOf(THUMBNAIL, THUMBNAIL);
  const scale = THUMBNAIL / Math.max(width, height);
  const place = [(THUMBNAIL - width * scale) / 2, (THUMBNAIL - height * scale) / 2, width * scale, height * scale];
  thumbnail.getContext("2d").drawImage(picture, x, y, width, height, ...place);
  const [row, name, time, bar] = ["li", "span", "output", "i"].map((tag) => document.createElement(tag));
  name.textContent = title ?? `${label} ${id}`;
  time.ariaLive = "off";
  row.style.setProperty("--colour", colourOf(id));
  row.append(thumbnail, name, time, bar);
  return row;
}
