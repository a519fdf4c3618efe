// Ties the controls to a session.

import { saveCoco, saveMask, saveOverlay } from "./downloads.js";
import { Client, toImagePoint } from "./gazeseg.js";
import { Clicking, MouseGaze } from "./inputs.js";
import { listObjects } from "./object-list.js";
import { openStudy } from "./study.js";
import { View } from "./view.js";

const HINTS = {
  gaze: "Rest the pointer on something, or focus the image and use the arrow keys.",
  click: "Click to add, Shift-click to exclude. Keys: arrows move, Enter clicks, N starts a new object, Z undoes.",
  watch: "You are watching gaze that is sent from elsewhere.",
};
const STATES = { busy: "Working…", connected: "Live", reconnecting: "Reconnecting…", ended: "Session ended", lost: "Session lost", none: "No image" };
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const DENSITY_EVERY_MS = 700;

const $ = (id) => document.getElementById(id);
const client = new Client(new URL(".", location.href).href, { apiKey: sessionStorage.getItem("key") ?? "" });
const view = new View($("masks"), $("marks"));
const mouseGaze = new MouseGaze();
let image = null; // null while watching
let session = null;
let clicking = null;
let state = "none";
let densityIsStale = true;
let turn = Promise.resolve();

const mode = () => (image ? document.querySelector("[name=mode]:checked").value : "watch");
const viewing = () => Object.fromEntries([...$("setup").querySelectorAll("input")].map((input) => [input.name, input.valueAsNumber]));

/** Runs steps in the order in which they were asked for, and shows what goes wrong. */
function inTurn(step) {
  turn = turn.then(() => withKey(step)).catch((error) => complain(error.message)).finally(show);
}

/** For what the user does, which also clears the last complaint. */
const action = (step) => (event) => {
  event?.preventDefault();
  complain("");
  inTurn(() => step(event));
};

async function withKey(step) {
  for (;;) {
    try {
      return await step();
    } catch (error) {
      if (error.status !== 401) throw error;
      if (client.apiKey) $("key-note").textContent = "That key was refused.";
      $("key-dialog").showModal();
      await new Promise((resolve) => ($("key-dialog").onclose = resolve));
      client.apiKey = $("key-dialog").querySelector("input").value;
      sessionStorage.setItem("key", client.apiKey);
    }
  }
}

function complain(message) {
  Object.assign($("problem"), { textContent: message, hidden: !message });
}

function show() {
  const shown = Boolean(view.imageId);
  $("welcome").hidden = shown;
  $("stage").hidden = $("tools").hidden = !shown;
  $("modes").hidden = $("clear").hidden = !image;
  $("click-tools").hidden = mode() !== "click";
  $("undo").disabled = !clicking?.canUndo;
  $("setup").firstElementChild.disabled = shown && !image;
  $("choose-recording").disabled = !image;
  $("outputs").disabled = !shown;
  $("save-mask").disabled = $("save-coco").disabled = state === "ended" || state === "lost";
  $("hint").textContent = shown ? HINTS[mode()] : "";
  $("sigma").textContent = shown ? `1° = ${view.sigma} px` : "";
  $("total").textContent = view.objects.size || "";
  $("none").hidden = view.objects.size > 0;
  $("status").textContent = STATES[state];
  $("status").dataset.state = state;
  view.clicks = mode() === "click" ? (clicking?.clicks ?? []) : [];
  if (mode() === "click") view.current = clicking?.object ?? null;
  view.layers = Object.fromEntries(new FormData($("layers")));
  view.redraw();
  listObjects($("objects"), view, $("picture"));
}

async function open(file) {
  const before = state;
  state = "busy";
  show();
  try {
    await start(await client.upload(file));
  } finally {
    if (state === "busy") state = before;
  }
}

async function start(uploaded) {
  const own = $("setup").checkValidity() ? viewing() : undefined;
  await follow(await client.startSession(uploaded, { viewing: own, model: $("model").value }), uploaded);
  history.replaceState(null, "", location.pathname);
}

/** Shows a session from its summary, and then its events. `uploaded` is null for someone else's. */
async function follow(next, uploaded) {
  const summary = await next.summary();
  if (summary.image_id !== view.imageId) {
    const picture = await client.picture(summary.image_id);
    URL.revokeObjectURL($("picture").src);
    $("picture").src = URL.createObjectURL(picture);
    await $("picture").decode();
  }
  mouseGaze.stop();
  const previous = session;
  if (previous && previous.id !== next.id && image) previous.end().catch(() => {});
  previous?.close();
  if (previous?.id !== next.id) clicking = new Clicking(next);
  [session, image, state, densityIsStale] = [next, uploaded, "reconnecting", true];
  $("frame").style.setProperty("--aspect", summary.width / summary.height);
  $("link").value = next.link;
  $("selection").textContent = "";
  view.reset(summary);
  next.listen(hear, { after: summary.last_event, onStatus: (status) => ((state = status), show()) });
}

function hear(event) {
  if (event.type === "view" && event.image_id !== view.imageId) {
    session.close();
    return inTurn(() => follow(client.join(session.id), null));
  }
  if (event.type === "view") view.sigma = event.sigma_px;
  if (event.type === "object") view.setObject(event);
  if (event.type === "fixation") view.addFixation(event);
  if (event.type === "enter") view.current = event.object;
  if (event.type === "leave") view.current = null;
  if (event.type === "dwell") $("selection").textContent = `Selected by dwell: ${event.name ?? `object ${event.object}`}`;
  if (event.type === "error") complain(event.message);
  densityIsStale = true;
  show();
}

function moveCursor(point) {
  view.cursor = mode() === "watch" ? null : point;
  mouseGaze.moveTo(session, mode() === "gaze" ? point : null);
  view.redraw({ onlyMarks: true });
}

function click(point, excludes) {
  const positive = !excludes && $("negative").ariaPressed !== "true";
  if (mode() === "click" && point) action(() => clicking.add({ ...point, positive }))();
}

function watchLinked() {
  const id = new URLSearchParams(location.hash.slice(1)).get("session");
  if (id && id !== session?.id) action(() => follow(client.join(id), null))();
}

const pointOf = (event) => toImagePoint($("picture"), event.clientX, event.clientY);
const fileName = () => image?.file.name ?? "session.png";

$("frame").onpointermove = $("frame").onpointerdown = (event) => moveCursor(pointOf(event));
$("frame").onpointerleave = $("frame").onblur = window.onblur = () => moveCursor(null);
$("frame").onclick = (event) => click(pointOf(event), event.shiftKey);
$("frame").oncontextmenu = (event) => mode() === "click" && (event.preventDefault(), click(pointOf(event), true));
$("frame").onkeydown = (event) => {
  const { x, y } = view.cursor ?? { x: view.width / 2, y: view.height / 2 };
  const key = event.key.toLowerCase();
  if (event.key in ARROWS) {
    const [across, down] = ARROWS[event.key].map((sign) => (sign * Math.max(view.width, view.height)) / (event.shiftKey ? 200 : 40));
    moveCursor({ x: Math.min(Math.max(x + across, 0), view.width - 1), y: Math.min(Math.max(y + down, 0), view.height - 1) });
  } else if (key === "enter" || key === " ") click({ x, y }, event.shiftKey);
  else if (key === "z" && mode() === "click") $("undo").click();
  else if (key === "n" && mode() === "click" && !event.ctrlKey && !event.metaKey) $("next").click();
  else return;
  event.preventDefault();
};

for (const button of document.querySelectorAll("[data-open]")) button.onclick = () => $("file").click();
const isRecording = (file) => /\.(csv|tsv|txt|asc|xlsx?|json|gz)$/i.test(file.name);
const analyse = (file) => {
  if (!image) throw new Error("First open the image that the recording was made on.");
  openStudy(client, image, $("picture"), file, $("model").value);
};
/** An image, a recording of the open image, or one of each. */
const openFirst = (list) => {
  const files = [...list];
  const [picture, recording] = [files.find((file) => !isRecording(file)), files.find(isRecording)];
  if (files.length) action(async () => (picture && (await open(picture)), recording && analyse(recording)))();
};
$("choose-recording").onclick = () => $("recording").click();
$("recording").onchange = ({ target }) => {
  const [file] = target.files;
  target.value = "";
  if (file) action(() => analyse(file))();
};
$("file").onchange = () => (openFirst($("file").files), ($("file").value = ""));
document.onpaste = (event) => openFirst(event.clipboardData.files);
document.ondragover = (event) => (event.preventDefault(), document.body.classList.add("dropping"));
document.ondragleave = () => document.body.classList.remove("dropping");
document.ondrop = (event) => (event.preventDefault(), document.ondragleave(), openFirst(event.dataTransfer.files));
$("example").onclick = action(async () => open(new File([await (await fetch("static/astronaut.jpg")).blob()], "astronaut.jpg")));
$("watch").onsubmit = (event) => (event.preventDefault(), (location.hash = `session=${event.target.link.value.trim().split("=").at(-1)}`));
window.onhashchange = watchLinked;

$("modes").onchange = () => (moveCursor(null), (view.current = null), show());
$("layers").onchange = show;
$("negative").onclick = () => ($("negative").ariaPressed = String($("negative").ariaPressed !== "true"));
$("next").onclick = action(() => (clicking.startNext(), ($("negative").ariaPressed = "false")));
$("undo").onclick = action(() => clicking.undo());
$("clear").onclick = action(() => start(image));
$("setup").onsubmit = (event) => event.preventDefault();
$("setup").onchange = action(({ target }) => {
  if (image && $("setup").reportValidity()) return target === $("model") ? start(image) : session.post({ viewing: viewing() });
});
$("save-mask").onclick = action(async () => saveMask(await session.summary(), fileName()));
$("save-coco").onclick = action(async () => saveCoco(await session.summary(), fileName()));
$("save-overlay").onclick = action(() => saveOverlay([...$("frame").children], fileName()));
$("link").onfocus = () => $("link").select();

inTurn(async () => {
  const { models, default: chosen } = await client.models();
  $("model").replaceChildren(...models.map(({ name }) => new Option(name, name, false, name === chosen)));
});
watchLinked();

(async function keepDensityFresh() {
  if (view.layers.density && densityIsStale && state === "connected") {
    densityIsStale = false;
    await session.summary({ density: true }).then(({ density }) => view.setDensity(density.png), () => (densityIsStale = true));
  }
  setTimeout(keepDensityFresh, DENSITY_EVERY_MS);
})();
