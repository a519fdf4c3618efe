/**
 * A client for a gazeseg server. `npm run types` checks this file and writes gazeseg.d.ts from it.
 *
 * @typedef {{size: [number, number], counts: string}} RleMask  `size` is height, width.
 * @typedef {{x: number | null, y: number | null}} Point
 * @typedef {Point & {positive?: boolean}} Click
 * @typedef {{monitor_diagonal_in?: number, monitor_diagonal_cm?: number, distance_in?: number,
 *   distance_cm?: number, pixels_per_degree?: number, accuracy_deg?: number}} Viewing
 * @typedef {{units?: "pixels" | "normalized" | "height", origin?: "top-left" | "bottom-left" | "center",
 *   screen?: [number, number], image_rect?: [number, number, number, number]}} Frame
 * @typedef {{viewing?: Viewing, frame?: Frame, model?: string}} Setup
 * @typedef {{id: string, width: number, height: number, file?: Blob}} UploadedImage
 * @typedef {{id: number, mask: RleMask, bbox: [number, number, number, number], area: number, score: number,
 *   clicked: boolean, label?: string}} Outline
 * @typedef {{start_ms: number, duration_ms: number, x: number, y: number}} Fixation
 * @typedef {Fixation & {object: number | null, image_id: string}} SessionFixation
 * @typedef {{image_id: string, model: string, width: number, height: number, sigma_px: number, mask: RleMask,
 *   objects: (Outline & {fixations: number[], duration_ms: number})[], background_fixations: number[],
 *   ignored: Record<string, number>, assumed: Record<string, unknown>, density?: {png: string},
 *   class_map?: {png: string, classes: string[]}}} Segmentation
 * @typedef {Segmentation & {fixations: SessionFixation[], last_event: number}} Summary
 * @typedef {{samples?: (Point & {t_ms: number})[], fixations?: Fixation[], clicks?: Click[], object?: number,
 *   replace?: boolean, frame?: Frame, viewing?: Viewing, image_id?: string, flush?: boolean}} Message
 * @typedef {{n: number} & (
 *   | {type: "object", object: number, image_id: string} & Outline
 *   | {type: "fixation"} & SessionFixation
 *   | {type: "enter" | "dwell", object: number, t_ms: number}
 *   | {type: "leave", object: number, t_ms: number, to: number | null}
 *   | {type: "view", image_id: string, width: number, height: number, sigma_px: number}
 *   | {type: "error", code: string, message: string})} SessionEvent
 * @typedef {"connected" | "reconnecting" | "ended" | "lost"} Status
 */

const PASSING = [0, 429, 502, 503, 504];
const SAMPLES_PER_MESSAGE = 5000;

export class GazesegError extends Error {
  /** @param {string} code @param {string} message @param {number} status 0 if there was no answer */
  constructor(code, message, status) {
    super(message);
    this.name = "GazesegError";
    this.code = code;
    this.status = status;
  }
}

export class Client {
  /** @param {string} [url] @param {{apiKey?: string, retryMs?: number}} [options] */
  constructor(url = "http://127.0.0.1:8000", { apiKey = "", retryMs = 15000 } = {}) {
    this.url = url.replace(/\/+$/, "");
    this.apiKey = apiKey;
    this.retryMs = retryMs;
  }

  /** @returns {Promise<{default: string, provider: string | null, models: {name: string, description: string}[]}>} */
  models() {
    return this.json("GET", "/v1/models");
  }

  /** @param {Blob} file @returns {Promise<UploadedImage>} */
  async upload(file) {
    return { ...(await (await this.fetch("POST", "/v1/images", file)).json()), file };
  }

  /** The upright image, which any browser can show. @param {string} id @returns {Promise<Blob>} */
  async picture(id) {
    return (await this.fetch("GET", `/v1/images/${encodeURIComponent(id)}`)).blob();
  }

  /**
   * @param {UploadedImage} image
   * @param {Setup & {fixations?: (Point & {duration_ms?: number})[], clicks?: Click[], density?: boolean,
   *   class_map?: boolean}} request
   * @returns {Promise<Segmentation>}
   */
  async segment(image, request) {
    return (await this.#about(image, `/v1/images/${image.id}/segment`, JSON.stringify(request))).json();
  }

  /**
   * @param {UploadedImage} image
   * @param {Setup & {dwell_ms?: number, detector?: "auto" | "velocity" | "dwell"}} [options]
   */
  async startSession(image, options = {}) {
    const created = await this.#about(image, "/v1/sessions", JSON.stringify({ ...options, image_id: image.id }));
    return this.join((await created.json()).id);
  }

  /**
   * AOIs and their measures from a tracker's export. `options` are those of a study file.
   * @param {UploadedImage} image @param {File} recording @param {Record<string, unknown>} [options]
   * @param {"application/json" | "application/zip"} [accept] the tables, or the files that `gazeseg analyze` writes
   * @returns {Promise<Response>}
   */
  analyze(image, recording, options = {}, accept = "application/json") {
    const form = new FormData();
    form.set("recording", recording);
    form.set("request", JSON.stringify(options));
    return this.#about(image, `/v1/images/${image.id}/analyze`, form, accept);
  }

  /** @param {string} id */
  join(id) {
    return new Session(this, id);
  }

  /** @param {string} method @param {string} path @param {unknown} [body] @returns {Promise<any>} */
  async json(method, path, body) {
    return (await this.fetch(method, path, body === undefined ? undefined : JSON.stringify(body))).json();
  }

  /**
   * Tries again while the server is unreachable or overloaded.
   * @param {string} method @param {string} path @param {BodyInit} [body] @param {string} [accept]
   */
  async fetch(method, path, body, accept = "*/*") {
    const deadline = Date.now() + this.retryMs;
    const headers = new Headers(this.apiKey ? { Authorization: `Bearer ${this.apiKey}` } : {});
    headers.set("Accept", accept);
    for (let pause = 100; ; pause = Math.min(2 * pause, 1000)) {
      const response = await fetch(this.url + path, { method, body, headers }).catch(() => null);
      if (response?.ok) return response;
      const status = response?.status ?? 0;
      const { code = status ? "http_error" : "unreachable", message = `no usable answer from ${this.url}` } =
        (await response?.json().catch(() => null))?.error ?? {};
      const wait = Math.max(pause, 1000 * Number(response?.headers.get("Retry-After")) || 0);
      if (!PASSING.includes(status) || Date.now() + wait > deadline) throw new GazesegError(code, message, status);
      await sleep(wait);
    }
  }

  /**
   * Uploads the image again if it has expired.
   * @param {UploadedImage} image @param {string} path @param {BodyInit} body @param {string} [accept]
   */
  async #about(image, path, body, accept) {
    try {
      return await this.fetch("POST", path, body, accept);
    } catch (error) {
      if (!(error instanceof GazesegError && error.code === "image_not_found" && image.file)) throw error;
      await this.upload(image.file);
      return this.fetch("POST", path, body, accept);
    }
  }
}

/** Messages are kept until the server acknowledges them, so a reconnection loses and repeats nothing. */
export class Session {
  #client;
  #path;
  #sender = Math.random().toString(36).slice(2);
  #seq = 0;
  #posts = 0;
  #after = 0;
  #closed = false;
  /** @type {WebSocket | undefined} */ #socket;
  /** @type {(Point & {t_ms: number})[]} */ #samples = [];
  /** @type {{seq: number, text: string}[]} */ #unacknowledged = [];
  /** @type {(() => void)[]} */ #draining = [];
  /** @type {(event: SessionEvent) => void} */ #onEvent = () => {};
  /** @type {(status: Status) => void} */ #onStatus = () => {};

  /** @param {Client} client @param {string} id */
  constructor(client, id) {
    this.id = id;
    this.link = `${client.url}/#session=${id}`;
    this.#client = client;
    this.#path = `/v1/sessions/${encodeURIComponent(id)}`;
  }

  /**
   * Calls `onEvent` once for every event numbered above `after`, whoever sent the gaze.
   * @param {(event: SessionEvent) => void} onEvent
   * @param {{after?: number, onStatus?: (status: Status) => void}} [options]
   */
  listen(onEvent, { after = 0, onStatus = () => {} } = {}) {
    [this.#onEvent, this.#onStatus, this.#after] = [onEvent, onStatus, after];
    this.#connect();
    return this;
  }

  /** Raw gaze, with null where the eye was lost. @param {number} t_ms @param {number | null} x @param {number | null} y */
  addSample(t_ms, x, y) {
    if (this.#samples.push({ t_ms, x, y }) >= SAMPLES_PER_MESSAGE) this.#sendSamples();
    else if (this.#samples.length === 1) queueMicrotask(() => this.#isOpen && this.#sendSamples());
  }

  /** Does not wait. A refusal comes as an `error` event. @param {Message} message */
  send(message) {
    this.#sendSamples();
    this.#enqueue(message);
  }

  /** Gives the message's own events, and throws if it is refused. @param {Message} message @returns {Promise<SessionEvent[]>} */
  async post(message) {
    await this.drain();
    const numbered = { ...message, seq: ++this.#posts, sender: `${this.#sender}-posts` };
    return (await this.#client.json("POST", `${this.#path}/gaze`, numbered)).events;
  }

  /** Waits until the server has taken all that was sent, or the session is closed. */
  async drain() {
    if (this.#closed || !(this.#samples.length || this.#unacknowledged.length)) return;
    this.send({}); // a message that cannot be read is not acknowledged, but this one after it is
    await new Promise((resolve) => this.#draining.push(() => resolve(undefined)));
  }

  /** @param {{density?: boolean}} [options] @returns {Promise<Summary>} */
  async summary({ density = false } = {}) {
    await this.drain();
    return this.#client.json("GET", `${this.#path}?density=${density}`);
  }

  /** @returns {Promise<Summary>} */
  async end() {
    await this.drain();
    return this.#client.json("DELETE", this.#path);
  }

  /** Stops listening and sending. The session goes on. */
  close() {
    this.#closed = true;
    this.#socket?.close();
    this.#acknowledge(Infinity);
  }

  get #isOpen() {
    return this.#socket?.readyState === WebSocket.OPEN;
  }

  #sendSamples() {
    if (this.#samples.length) this.#enqueue({ samples: this.#samples.splice(0) });
  }

  /** @param {Message} message */
  #enqueue(message) {
    if (this.#closed) return;
    const text = JSON.stringify({ ...message, seq: ++this.#seq, sender: this.#sender });
    this.#unacknowledged.push({ seq: this.#seq, text });
    if (this.#isOpen) this.#socket?.send(text);
    else if (!this.#socket) this.#connect();
  }

  /** @param {number} seq */
  #acknowledge(seq) {
    this.#unacknowledged = this.#unacknowledged.filter((message) => message.seq > seq);
    if (!this.#unacknowledged.length) this.#draining.splice(0).forEach((resolve) => resolve());
  }

  #connect() {
    const { url, apiKey } = this.#client;
    const key = btoa(apiKey).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
    const address = `${url.replace(/^http/, "ws")}${this.#path}/stream?after=${this.#after}&acks=true`;
    const socket = new WebSocket(address, apiKey ? ["gazeseg", `gazeseg.key.${key}`] : ["gazeseg"]);
    const replaced = this.#socket;
    this.#socket = socket;
    replaced?.close();
    socket.onopen = () => {
      for (const { text } of this.#unacknowledged) socket.send(text);
      this.#sendSamples();
      this.#onStatus("connected");
    };
    socket.onmessage = ({ data }) => {
      if (socket !== this.#socket) return;
      const event = JSON.parse(data);
      if (event.type === "ack") return this.#acknowledge(event.seq);
      this.#after = event.n;
      this.#onEvent(event);
    };
    socket.onclose = async ({ code }) => {
      if (this.#closed || socket !== this.#socket) return;
      /** @type {Status} */
      let status = code === 1000 ? "ended" : code === 1009 ? "lost" : "reconnecting";
      if (status === "reconnecting") {
        this.#onStatus(status);
        await sleep(100);
        // A browser does not say why a handshake failed, so HTTP is asked whether the session is still there.
        await this.#client.fetch("GET", this.#path).catch(() => (status = "lost"));
      }
      if (this.#closed) return;
      if (status === "reconnecting") return this.#connect();
      this.close();
      this.#onStatus(status);
    };
  }
}

/**
 * COCO's compressed run lengths as a byte per pixel, 0 or 1, row by row. With a size, it samples the mask at that.
 * @param {RleMask} mask @param {number} [width] @param {number} [height] @returns {Uint8Array}
 */
export function decodeMask({ size: [fullHeight, fullWidth], counts }, width = fullWidth, height = fullHeight) {
  /** @type {number[]} */
  const runs = [];
  for (let at = 0; at < counts.length; ) {
    // Five bits a character, the lowest first; bit 5 says that more follow, and the last one's bit 4 is the sign.
    let run = 0, weight = 1, bits;
    do {
      bits = counts.charCodeAt(at++) - 48;
      run += (bits & 31) * weight;
      weight *= 32;
    } while (bits & 32);
    if (bits & 16) run -= weight;
    runs.push(runs.length > 2 ? run + runs[runs.length - 2] : run);
  }
  const pixels = new Uint8Array(width * height);
  const firstRowFrom = (/** @type {number} */ y) => Math.ceil((y * height) / fullHeight - 0.5);
  let index = 0, start = 0;
  for (let x = 0; x < width; x++) {
    const top = Math.floor(((x + 0.5) * fullWidth) / width) * fullHeight;
    while (index < runs.length && start + runs[index] <= top) start += runs[index++];
    for (let run = index, from = start; run < runs.length && from < top + fullHeight; from += runs[run++]) {
      if (run % 2 === 0) continue;
      const end = Math.min(firstRowFrom(from + runs[run] - top), height);
      for (let y = Math.max(firstRowFrom(from - top), 0); y < end; y++) pixels[y * width + x] = 1;
    }
  }
  return pixels;
}

/**
 * Where an <img> draws its picture, in viewport pixels. Border, padding, object-fit and object-position count.
 * @param {HTMLImageElement} element @returns {[number, number, number, number]} x, y, width and height
 */
export function imageRect(element) {
  const box = element.getBoundingClientRect();
  const style = getComputedStyle(element);
  const zoom = box.width / element.offsetWidth || 1;
  const [left, top, right, bottom] = ["left", "top", "right", "bottom"].map(
    (side) => zoom * (parseFloat(style.getPropertyValue(`border-${side}-width`)) + parseFloat(style.getPropertyValue(`padding-${side}`))),
  );
  const room = [box.width - left - right, box.height - top - bottom];
  const natural = [element.naturalWidth, element.naturalHeight];
  const fits = room.map((length, axis) => length / natural[axis]);
  /** @type {Record<string, number>} */
  const scales = { contain: Math.min(...fits), cover: Math.max(...fits), none: zoom, "scale-down": Math.min(zoom, ...fits) };
  const size = style.objectFit in scales ? natural.map((length) => length * scales[style.objectFit]) : room;
  // The computed position is, per axis, a percentage, a length, or calc() of their sum.
  const [x, y] = (style.objectPosition.match(/calc\(.*?\)|\S+/g) ?? []).map((position, axis) =>
    [...position.replaceAll(" ", "").matchAll(/([+-]?[\d.]+)(%|px)/g)].reduce(
      (sum, [, amount, unit]) => sum + Number(amount) * (unit === "%" ? (room[axis] - size[axis]) / 100 : zoom),
      0,
    ),
  );
  return [box.left + left + x, box.top + top + y, size[0], size[1]];
}

/** The frame for gaze in viewport pixels, as WebGazer and the mouse give. Send it again after a scroll or resize.
 * @param {HTMLImageElement} element @returns {Frame} */
export function frameOf(element) {
  return { image_rect: imageRect(element) };
}

/** A point of the viewport in the image's own pixels. @param {HTMLImageElement} element @param {number} x @param {number} y */
export function toImagePoint(element, x, y) {
  const [left, top, width, height] = imageRect(element);
  return { x: ((x - left) * element.naturalWidth) / width, y: ((y - top) * element.naturalHeight) / height };
}

/** @param {number} ms */
function sleep(ms) {
  return new Promise((resolve) => setTimeout(resolve, ms));
}
