// The dialog for a recording: its AOIs and their measures, which the user can edit and download.

import { save, stem } from "./downloads.js";
import { View, colourOf } from "./view.js";

const $ = (id) => document.getElementById(id);
const view = Object.assign(new View($("study-masks"), $("study-marks")), { layers: { objects: true } });
const seconds = (ms) => (ms === null ? "–" : `${(ms / 1000).toFixed(2)} s`);
const element = (tag, properties, ...children) => {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
};

function setup() {
  const { screen, image_rect, units, pixels_per_degree, columns, fixed_view } = Object.fromEntries(new FormData($("study-setup")));
  const numbers = (text) => (text.trim() ? text.trim().split(/[\s,x×]+/i) : null);
  return {
    screen: numbers(screen),
    image_rect: numbers(image_rect),
    units: units || null,
    viewing: { pixels_per_degree: pixels_per_degree || null },
    columns: Object.fromEntries(columns.split(",").filter((pair) => pair.trim()).map((pair) => pair.split("=").map((part) => part.trim()))),
    fixed_view: Boolean(fixed_view),
  };
}

export function openStudy(client, image, picture, recording, model) {
  let history = [];
  let options = null; // of what is shown

  /** The server starts from the same AOIs each time, so the edits so far are sent whole. */
  async function run(edits) {
    const asked = { ...setup(), model, stimulus: image.file.name, edits: { add: [], merge: [], drop: [], name: {} } };
    edits.forEach((edit) => edit(asked.edits));
    await busy(async () => {
      show(await (await client.analyze(image, recording, asked)).json());
      [history, options] = [edits, asked];
    });
  }

  async function busy(step) {
    $("study").ariaBusy = "true";
    const problem = await step().then(() => "", (error) => error.message);
    Object.assign($("study-problem"), { textContent: problem, hidden: !problem });
    $("study").ariaBusy = "false";
    $("study-undo").disabled = !history.length;
    $("study-save").disabled = !options;
  }

  function show({ aois: { annotations }, summary, notes }) {
    const objects = annotations.map(({ aoi, segmentation, bbox, area }) => ({ id: aoi, mask: segmentation, bbox, area }));
    view.reset({ image_id: image.id, width: image.width, height: image.height, objects, fixations: [] });
    const { width, height } = $("study-masks");
    Object.assign($("study-picture"), { width, height }).getContext("2d").drawImage(picture, 0, 0, width, height);
    // Here the edits go when the settings change, so a number stays on its object.
    const relevant = notes.filter((note) => !note.includes("numbers can change"));
    $("study-notes").replaceChildren(...relevant.map((note) => element("li", {}, note)));
    $("study-rows").replaceChildren(...annotations.map((annotation, at) => rowOf(annotation, summary[at], annotations)));
  }

  function rowOf({ aoi, name }, measures, annotations) {
    const title = element("input", { value: name, placeholder: aoi, ariaLabel: `Name of AOI ${aoi}` });
    title.style.setProperty("--colour", colourOf(aoi));
    title.onchange = () => run([...history, (edits) => (title.value ? (edits.name[aoi] = title.value) : delete edits.name[aoi])]);
    const others = annotations.filter((other) => other.aoi !== aoi).map((other) => new Option(`Merge into ${other.name || other.aoi}`, other.aoi));
    const change = element("select", { ariaLabel: `Edit AOI ${aoi}` }, new Option("…", ""), new Option("Drop", "drop"), ...others);
    change.onchange = () => {
      const choice = change.value;
      run([...history, (edits) => (delete edits.name[aoi], choice === "drop" ? edits.drop.push(aoi) : edits.merge.push([choice, aoi]))]);
    };
    const cells = [title, `${Math.round(100 * measures.hit_ratio)}%`, seconds(measures.mean_dwell_ms), seconds(measures.mean_time_to_first_fixation_ms), change];
    return element("tr", {}, ...cells.map((cell) => element("td", {}, cell)));
  }

  $("study-marks").onclick = ({ offsetX, offsetY, target }) => {
    const point = [(offsetX * image.width) / target.clientWidth, (offsetY * image.height) / target.clientHeight];
    if (options) run([...history, (edits) => edits.add.push(point)]);
  };
  // Other settings give other AOIs, to which the old edits would not apply.
  $("study-setup").onsubmit = (event) => (event.preventDefault(), run([]));
  $("study-undo").onclick = () => run(history.slice(0, -1));
  $("study-save").onclick = () =>
    busy(async () => save(await (await client.analyze(image, recording, options, "application/zip")).blob(), `${stem(recording.name)}-results.zip`));
  $("study-close").onclick = () => $("study").close();
  $("study-title").textContent = recording.name;
  show({ aois: { annotations: [] }, summary: [], notes: [] });
  $("study").showModal();
  run([]);
}
