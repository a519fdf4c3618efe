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
 * @typedef {Record<string, Blob[]>} Examples  For each name, pictures of it.
 * @typedef {{viewing?: Viewing, frame?: Frame, model?: string, categories?: string[], examples?: Examples,
 *   parts?: "face"[]}} Setup
 * @typedef {{id: string, width: number, height: number, file?: Blob}} UploadedImage
 * @typedef {{id: number, mask: RleMask, bbox: [number, number, number, number], area: number,
 *   score: number | null, clicked: boolean, name?: string | null, label?: string | null, label_confidence?: number,
 *   parent?: number}} Outline
 * @typedef {{start_ms: number, duration_ms: number, x: number, y: number}} Fixation
 * @typedef {Fixation & {object: number | null, name: string | null, image_id: string, part?: number}} SessionFixation
 * @typedef {{image_id: string, model: string, width: number, height: number, sigma_px: number, mask: RleMask,
 *   objects: (Outline & {fixations: number[], duration_ms: number})[], background_fixations: number[],
 *   ignored: Record<string, number>, assumed: Record<string, unknown>, drift_px: [number, number] | null,
 *   density?: {png: string}, class_map?: {png: string, classes: string[]}}} Segmentation
 * @typedef {Segmentation & {fixations: SessionFixation[], last_event: number}} Summary
 * @typedef {{samples?: (Point & {t_ms: number})[], fixations?: Fixation[], clicks?: Click[], object?: number,
 *   replace?: boolean, frame?: Frame, viewing?: Viewing, image_id?: string, stimulus?: string, aois?: object,
 *   flush?: boolean}} Message
 * @typedef {{object: number, name: string | null, t_ms: number, label?: string, parent?: number}} Look
 * @typedef {{n: number} & (
 *   | {type: "object", object: number, image_id: string} & Outline
 *   | {type: "fixation"} & SessionFixation
 *   | {type: "label", object: number, name: string | null, label: string | null, label_confidence: number}
 *   | {type: "enter" | "dwell"} & Look
 *   | {type: "leave", to: number | null, to_name: string | null} & Look
 *   | {type: "view", image_id: string, width: number, height: number, sigma_px: number}
 *   | {type: "error", code: string, message: string})} SessionEvent
 * @typedef {{frame?: number, clicks?: Click[], mask?: RleMask, id?: number, name?: string}} TrackPrompt
 * @typedef {{id: string, state: "waiting" | "running" | "done" | "failed", task: string | null, frames_done: number,
 *   frames: number, seconds_left: number | null}} Job
 * @typedef {{images: {width: number, height: number, times_ms: number[]}[],
 *   annotations: {aoi: number, name: string, track: [number, number, string][]}[]}} VideoAois
 * @typedef {"connected" | "reconnecting" | "ended" | "lost"} Status
 * @typedef {Setup & {dwell_ms?: number, detector?: "auto" | "velocity" | "dwell", aois?: object, stimulus?: string,
 *   only_aois?: boolean, detail?: "fast" | "fine"}} SessionOptions  `aois` are named targets, as a COCO file's content.
 * @typedef {{options: {image_id: string}, file?: Blob, examples?: Examples}} Origin  How a session was started.
 */

const PASSING = [0, 429, 502, 503, 504];
const VALUES_PER_MESSAGE = 3 * 5000;
const MOST_UNACKNOWLEDGED = 64;
// A healthy server can be this slow, with a new image or the largest message.
const LEAST_TIMEOUT_MS = 3000;
const POLL_MS = 250;
const MOST_BYTES = 4e6;
const ERROR_GIST = gistOf({ type: "error" });
const CLOSE = { ended: 1000, tooLarge: 1009, tryAgain: 1013, notFound: 4404 };

export class GazesegError extends Error {
  /** @param {string} code @param {string} message @param {number} status 0 if there was no answer */
  constructor(code, message, status) {
    super(message);
    this.name = "GazesegError";
    this.code = code;
    this.status = status;
    this.retryAfterMs = 0;
  }
}

/** Pauses that grow, until the time allowed since the last success is spent. */
class Retries {
  #allowedMs;
  #since = Date.now();
  #pauseMs = 100;
  /** @type {GazesegError | undefined} */ lastError;

  /** @param {number} allowedMs */
  constructor(allowedMs) {
    this.#allowedMs = allowedMs;
  }

  get elapsedMs() {
    return Date.now() - this.#since;
  }

  reset() {
    [this.#since, this.#pauseMs, this.lastError] = [Date.now(), 100, undefined];
  }

  /** Throws the error if there is no time left. @param {GazesegError} error */
  async wait(error) {
    const pauseMs = Math.max(this.#pauseMs, error.retryAfterMs);
    if (this.elapsedMs + pauseMs > this.#allowedMs) throw error;
    [this.lastError, this.#pauseMs] = [error, Math.min(2 * this.#pauseMs, 1000)];
    await sleep(pauseMs);
  }
}

/** Objects' masks in every frame of a video. `json` is an AOI file's content. */
export class Tracking {
  /** @param {VideoAois} json */
  constructor(json) {
    const [{ width, height, times_ms }] = json.images;
    this.json = json;
    this.width = width;
    this.height = height;
    this.timesMs = times_ms;
  }

  /** Of the objects that are in that frame, by their numbers. @param {number} frame @returns {Map<number, RleMask>} */
  masks(frame) {
    if (!(frame in this.timesMs)) throw new RangeError(`the video has frames 0 to ${this.timesMs.length - 1}`);
    const masks = new Map();
    for (const { aoi, track } of this.json.annotations) {
      const span = track.find(([first, end]) => first <= frame && frame < end);
      if (span) masks.set(aoi, { size: [this.height, this.width], counts: span[2] });
    }
    return masks;
  }
}

export class Client {
  /** @type {Map<string, Blob | WeakRef<Blob>>} */ #files = new Map();
  /** @type {Map<string, Set<string>>} */ #names = new Map();
  /** @type {WeakMap<Blob, string>} */ #exampleIds = new WeakMap();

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
    const image = await (await this.fetch("POST", "/v1/images", file)).json();
    // A file that the user picked lies on disk. Any other is in memory, and is known only while the user holds it.
    this.#files.set(image.id, "name" in file ? file : new WeakRef(file));
    if ("name" in file) this.#names.set(image.id, new Set(this.#names.get(image.id)).add(String(file.name)));
    return { ...image, file };
  }

  /**
   * Gives each name's image ids. Pictures that the server has are not sent again.
   * @param {Examples} [examples] @returns {Promise<Record<string, string[]> | undefined>}
   */
  async uploadExamples(examples) {
    if (!examples) return undefined;
    const entries = [];
    for (const [name, files] of Object.entries(examples)) {
      const ids = [];
      for (const file of files) ids.push(await this.#uploadExample(file));
      entries.push([name, ids]);
    }
    return Object.fromEntries(entries);
  }

  /** @param {Blob} file @returns {Promise<string>} */
  async #uploadExample(file) {
    const known = this.#exampleIds.get(file);
    if (known && (await this.attempt("HEAD", `/v1/images/${known}`).catch(() => null))) return known;
    const { id } = await (await this.fetch("POST", "/v1/images?encode=false", file)).json();
    this.#exampleIds.set(file, id);
    return id;
  }

  /** The file of an image that this client uploaded. @param {string} id @returns {Blob | undefined} */
  fileOf(id) {
    const file = this.#files.get(id);
    return file instanceof WeakRef ? file.deref() : file;
  }

  /** Its name, unless it came under none or under several. @param {string} id */
  nameOf(id) {
    const [name, another] = this.#names.get(id) ?? [];
    return another ? undefined : name;
  }

  /** The upright image, which any browser can show. @param {string} id @returns {Promise<Blob>} */
  async picture(id) {
    return (await this.fetch("GET", `/v1/images/${encodeURIComponent(id)}`)).blob();
  }

  /**
   * @param {UploadedImage} image
   * @param {Setup & {fixations?: (Point & {duration_ms?: number})[], clicks?: Click[], density?: boolean,
   *   class_map?: boolean, correct_drift?: boolean, detail?: "fast" | "fine"}} request
   * @returns {Promise<Segmentation>}
   */
  async segment(image, request) {
    const body = JSON.stringify({ ...request, examples: await this.uploadExamples(request.examples) });
    return (await this.#about(image, `/v1/images/${image.id}/segment`, body)).json();
  }

  /** @param {UploadedImage} image @param {SessionOptions} [options] */
  async startSession(image, options = {}) {
    const examples = await this.uploadExamples(options.examples);
    const body = JSON.stringify({ stimulus: /** @type {File} */ (image.file)?.name, ...options, examples, image_id: image.id });
    const { id } = await (await this.#about(image, "/v1/sessions", body)).json();
    return new Session(this, id, { options: JSON.parse(body), file: image.file, examples: options.examples });
  }

  /**
   * AOIs and their measures from a tracker's export. `options` are those of a study file.
   * @param {UploadedImage} image @param {File} recording @param {Record<string, unknown> & {examples?: Examples}} [options]
   * @param {"application/json" | "application/zip"} [accept] the tables, or the files that `gazeseg analyze` writes
   * @returns {Promise<Response>}
   */
  async analyze(image, recording, options = {}, accept = "application/json") {
    const form = new FormData();
    form.set("recording", recording);
    form.set("request", JSON.stringify({ ...options, examples: await this.uploadExamples(options.examples) }));
    return this.#about(image, `/v1/images/${image.id}/analyze`, form, accept);
  }

  /**
   * Follows objects through a video. `onProgress` gets the job's status now and then, and `signal` cancels it.
   * @param {Blob} video @param {TrackPrompt[]} objects
   * @param {{model?: string, detail?: "fast" | "fine", onProgress?: (job: Job) => void, signal?: AbortSignal}} [options]
   */
  async track(video, objects, { onProgress, signal, ...options } = {}) {
    const form = new FormData();
    form.set("video", video, /** @type {File} */ (video).name ?? "video");
    form.set("request", JSON.stringify({ ...options, objects }));
    signal?.throwIfAborted();
    /** @type {Job} */ let job = await (await this.fetch("POST", "/v1/jobs/track", form)).json();
    const address = `/v1/jobs/${job.id}`;
    try {
      while (job.state === "waiting" || job.state === "running") {
        onProgress?.(job);
        await sleep(POLL_MS);
        signal?.throwIfAborted();
        job = await this.json("GET", address);
      }
      return new Tracking(await this.json("GET", `${address}/result`));
    } finally {
      await this.attempt("DELETE", address, undefined, { timeoutMs: LEAST_TIMEOUT_MS }).catch(() => null);
    }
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
    const retries = new Retries(this.retryMs);
    for (;;) {
      try {
        return await this.attempt(method, path, body, { accept });
      } catch (error) {
        if (!isPassing(error)) throw error;
        await retries.wait(error);
      }
    }
  }

  /**
   * Tries once.
   * @param {string} method @param {string} path @param {BodyInit} [body]
   * @param {{accept?: string, timeoutMs?: number}} [options]
   */
  async attempt(method, path, body, { accept = "*/*", timeoutMs } = {}) {
    const headers = new Headers(this.apiKey ? { Authorization: `Bearer ${this.apiKey}` } : {});
    headers.set("Accept", accept);
    const signal = timeoutMs ? AbortSignal.timeout(timeoutMs) : null;
    const response = await fetch(this.url + path, { method, body, headers, signal }).catch(() => null);
    if (response?.ok) return response;
    const status = response?.status ?? 0;
    const { code = status ? "http_error" : "unreachable", message = `no usable answer from ${this.url}` } =
      (await response?.json().catch(() => null))?.error ?? {};
    const error = new GazesegError(code, message, status);
    error.retryAfterMs = 1000 * Number(response?.headers.get("Retry-After")) || 0;
    throw error;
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

/**
 * A message, or a call that must wait for the messages before it. `values` are samples: time, x, y, time, …
 * @typedef {{values?: number[], message?: Message, file?: Blob, seq?: number, isReplayMark?: boolean,
 *   call?: {method: string, query?: string}, resolve?: (answer: any) => void, reject?: (error: unknown) => void}} Item
 */

/** What a session has yet to send, and what it has sent, in case the server loses the session. */
class Outbox {
  /** @type {Item[]} */ waiting = [];
  /** @type {Item[] | null} */ #history;

  /** @param {boolean} keepsHistory */
  constructor(keepsHistory) {
    this.#history = keepsHistory ? [] : null;
  }

  /** @param {boolean} [hasCounted] */
  take(hasCounted = true) {
    const item = /** @type {Item} */ (this.waiting.shift());
    if (this.#history && hasCounted && item.values) addValues(this.#history, item.values);
    if (this.#history && hasCounted && item.message) this.#history.push({ message: item.message, file: item.file });
    return item;
  }

  /** All that was sent waits again, and after it a mark. */
  rewind() {
    const again = this.#history ?? [];
    // A call that was under way may have counted.
    if (this.waiting[0]?.seq) again.push({ ...this.waiting.shift(), seq: undefined });
    // The empty message's acknowledgement comes after all events so far.
    if (!this.waiting.some((item) => item.isReplayMark)) again.push({ message: {} }, { isReplayMark: true });
    [this.waiting, this.#history] = [again.concat(this.waiting), []];
  }
}

/**
 * Loses and repeats nothing, through lost connections and restarts of the server.
 *
 * One loop does one step at a time, and every step can be repeated, so all failures are met in one place. A server
 * that has lost the session gets it again under its id, and then all of its messages. Those give the same events,
 * which are checked against the first ones and not passed on twice.
 */
export class Session {
  #client;
  #path;
  #origin;
  #outbox;
  #retries;
  #sender = Math.random().toString(36).slice(2);
  #seq = 0;
  #after = 0;
  #isRunning = false;
  #running = Promise.resolve();
  #isClosed = false;
  #isLost = false;
  #needsSocket = false;
  #wasConnected = false;
  #mayBeHeld = false;
  #wake = () => {};
  /** @type {unknown} */ #failure;
  /** @type {Summary | undefined} */ #result;
  /** @type {{id?: string, file?: Blob}} */ #shown;
  /** @type {WebSocket | undefined} */ #socket;
  /** @type {CloseEvent | undefined} */ #closeEvent;
  /** @type {{seq: number, text: string}[]} */ #unacknowledged = [];
  /** @type {SessionEvent[]} kept by the session's owner */ #events = [];
  /** @type {string[]} the events that a replay has yet to give, the next one last */ #expected = [];
  /** @type {(event: SessionEvent) => void} */ #onEvent = () => {};
  /** @type {(status: Status) => void} */ #onStatus = () => {};

  /** @param {Client} client @param {string} id @param {Origin} [origin] */
  constructor(client, id, origin) {
    this.id = id;
    this.link = `${client.url}/#session=${id}`;
    this.#client = client;
    this.#path = `/v1/sessions/${encodeURIComponent(id)}`;
    this.#origin = origin;
    this.#shown = { id: origin?.options.image_id, file: origin?.file };
    this.#outbox = new Outbox(Boolean(origin));
    this.#retries = new Retries(client.retryMs);
  }

  /**
   * Calls `onEvent` once for every event numbered above `after`, whoever sent the gaze.
   * @param {(event: SessionEvent) => void} onEvent
   * @param {{after?: number, onStatus?: (status: Status) => void}} [options]
   */
  listen(onEvent, { after = 0, onStatus = () => {} } = {}) {
    this.#onEvent = (event) => event.n > after && onEvent(event);
    this.#onStatus = onStatus;
    if (this.#origin) {
      const [earlier, isConnected] = [[...this.#events], this.#socket?.readyState === WebSocket.OPEN];
      queueMicrotask(() => {
        if (isConnected) onStatus("connected");
        earlier.forEach(this.#onEvent);
      });
    } else {
      this.#hangUp();
      this.#after = after;
    }
    this.#needsSocket = true;
    this.#start();
    return this;
  }

  /** Raw gaze, with null where the eye was lost. @param {number} t_ms @param {number | null} x @param {number | null} y */
  addSample(t_ms, x, y) {
    if (!Number.isFinite(t_ms)) return this.send({ samples: [{ t_ms, x, y }] }); // to be refused by itself
    if (this.#isClosed) return;
    addValues(this.#outbox.waiting, [t_ms, x ?? NaN, y ?? NaN]);
    this.#needsSocket = true;
    this.#start();
  }

  /** Does not wait. A refusal comes as an `error` event. @param {Message} message */
  send(message) {
    if (this.#isClosed) return;
    this.#outbox.waiting.push(this.#itemOf(message));
    this.#needsSocket = true;
    this.#start();
  }

  /** Gives the message's own events, and throws if it is refused. @param {Message} message @returns {Promise<SessionEvent[]>} */
  async post(message) {
    // Resuming needs the events.
    this.#needsSocket ||= Boolean(this.#origin);
    return (await this.#ask(this.#itemOf(message))).events;
  }

  /** Waits until the server has taken all that was sent, or the session is closed. */
  async drain() {
    await this.#ask({});
  }

  /** @param {{density?: boolean}} [options] @returns {Promise<Summary>} */
  summary({ density = false } = {}) {
    return this.#ask({ call: { method: "GET", query: `?density=${density}` } });
  }

  /** @returns {Promise<Summary>} */
  async end() {
    const result = this.#result ?? (await this.#ask({ call: { method: "DELETE" } }));
    // The last events come over the socket, which the server then closes.
    if (this.#socket) await this.#running;
    return result;
  }

  /** Stops listening and sending. The session goes on. */
  close() {
    this.#isClosed = true;
    this.#hangUp();
    this.#wake();
  }

  get #timeoutMs() {
    return Math.max(this.#client.retryMs, LEAST_TIMEOUT_MS);
  }

  /** A copy, since the user may change the message before it is sent, or sent again. @param {Message} message @returns {Item} */
  #itemOf(message) {
    const file = message.image_id ? this.#client.fileOf(message.image_id) : undefined;
    const text = JSON.stringify({ stimulus: message.image_id && this.#client.nameOf(message.image_id), ...message });
    // The server would close the socket.
    if (text.length > MOST_BYTES) throw new GazesegError("too_large", `message: over the limit of ${MOST_BYTES / 1e6} MB`, 413);
    return { message: JSON.parse(text), file };
  }

  /** @param {Item} item @returns {Promise<any>} */
  #ask(item) {
    return new Promise((resolve, reject) => {
      this.#outbox.waiting.push({ ...item, resolve, reject });
      this.#start();
    });
  }

  #start() {
    this.#wake();
    if (this.#isRunning) return;
    this.#isRunning = true;
    this.#retries.reset();
    this.#running = Promise.resolve().then(() => this.#run());
  }

  async #run() {
    try {
      while (!this.#isClosed) await this.#step().catch((error) => this.#recover(error));
    } catch (error) {
      this.#failure = error;
      this.close();
      this.#onStatus("lost");
    }
    // Calls still work on a session that is closed, but not on one that has lost gaze.
    for (const item of this.#outbox.waiting.splice(0).filter((item) => item.resolve)) {
      if (this.#failure) item.reject?.(this.#failure);
      else await this.#request(item, (...request) => this.#client.fetch(...request)).then(item.resolve, item.reject);
    }
    this.#isRunning = false;
    if (this.#outbox.waiting.length) this.#start();
  }

  async #step() {
    const [item] = this.#outbox.waiting;
    const goesBySocket = item && !item.resolve && (item.values || (item.message && !item.message.image_id));
    if (this.#failure) throw this.#failure;
    if (this.#isLost) return this.#startAgain();
    if (this.#closeEvent) return this.#noteClosed(this.#closeEvent);
    if (this.#needsSocket && !this.#socket) return this.#connect();
    if (this.#socket?.readyState === 0) return this.#waitInTime(); // it is connecting
    if (goesBySocket && this.#unacknowledged.length < MOST_UNACKNOWLEDGED) return this.#sendNext(this.#outbox.take());
    if (item && !this.#unacknowledged.length) return this.#call(item);
    if (item && !goesBySocket && this.#mayBeHeld) return this.#sendNext({ message: {} });
    if (this.#unacknowledged.length) return this.#waitInTime();
    await new Promise((resolve) => (this.#wake = () => resolve(undefined)));
    this.#retries.reset();
  }

  /** @param {unknown} error */
  async #recover(error) {
    this.#hangUp();
    if (this.#isClosed) return;
    if (this.#result) return this.#finish();
    if (!(error instanceof GazesegError)) throw error;
    const canResume = error.code === "session_not_found" && this.#origin && this.#wasConnected;
    const canUpload = error.code === "image_not_found" && this.#shown.file;
    // One who only watches waits for the owner to start it again.
    const canWait = error.code === "session_not_found" && this.#wasConnected && !this.#seq;
    if (!canResume && !canUpload && !canWait && !PASSING.includes(error.status)) throw error;
    this.#onStatus("reconnecting");
    await this.#retries.wait(error);
    if (canResume) this.#isLost = true;
    // If this fails, the next step meets that failure too.
    if (canUpload) await this.#ensureKept(this.#shown).catch(() => {});
  }

  async #startAgain() {
    const { options, file, examples } = /** @type {Origin} */ (this.#origin);
    this.#shown = { id: options.image_id, file };
    await this.#ensureKept(this.#shown);
    await this.#client.uploadExamples(examples);
    await this.#client.attempt("POST", "/v1/sessions", JSON.stringify({ ...options, id: this.id }));
    this.#outbox.rewind();
    this.#expected = this.#events.map(gistOf).reverse();
    [this.#unacknowledged, this.#after, this.#isLost] = [[], 0, false];
  }

  /** @param {{id?: string, file?: Blob}} image */
  async #ensureKept({ id, file }) {
    if (!file) return;
    await this.#client.attempt("HEAD", `/v1/images/${id}`).catch((error) => {
      if (error.status !== 404) throw error;
      return this.#client.attempt("POST", "/v1/images", file);
    });
  }

  #connect() {
    const { url, apiKey } = this.#client;
    const key = btoa(apiKey).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
    const address = `${url.replace(/^http/, "ws")}${this.#path}/stream?after=${this.#after}&acks=true`;
    const socket = new WebSocket(address, apiKey ? ["gazeseg", `gazeseg.key.${key}`] : ["gazeseg"]);
    this.#socket = socket;
    socket.onopen = () => {
      this.#wasConnected = true;
      for (const { text } of this.#unacknowledged) socket.send(text);
      this.#wake();
      this.#onStatus("connected");
    };
    socket.onmessage = ({ data }) => this.#hear(JSON.parse(data));
    socket.onclose = (event) => {
      this.#closeEvent = event;
      this.#wake();
    };
  }

  #hangUp() {
    if (this.#socket) {
      this.#socket.onopen = this.#socket.onmessage = this.#socket.onclose = null;
      this.#socket.close();
    }
    this.#socket = this.#closeEvent = undefined;
  }

  /** @param {CloseEvent} event */
  async #noteClosed({ code, reason }) {
    if (code === CLOSE.ended) return this.#finish();
    if (code === CLOSE.tooLarge) throw new GazesegError("too_large", "a message was over the server's limit of size", 413);
    if (code === CLOSE.tryAgain || code === CLOSE.notFound) {
      throw new GazesegError(reason, `the server cannot go on with the session (${reason})`, code === CLOSE.tryAgain ? 503 : 404);
    }
    // A browser does not say why a handshake failed, so HTTP is asked whether the session is still there.
    await this.#client.attempt("GET", this.#path, undefined, { timeoutMs: this.#timeoutMs });
    throw new GazesegError("unreachable", `the connection to ${this.#client.url} broke`, 0);
  }

  #finish() {
    this.close();
    this.#onStatus("ended");
  }

  /** New work wakes the loop too, so the time counts from the server's last sign of progress. */
  #waitInTime() {
    return new Promise((resolve, reject) => {
      const timedOut = () => this.#retries.lastError ?? new GazesegError("timed_out", "the server takes no messages: is a worker running?", 0);
      const timer = setTimeout(() => reject(timedOut()), this.#timeoutMs - this.#retries.elapsedMs);
      this.#wake = () => {
        clearTimeout(timer);
        resolve(undefined);
      };
    });
  }

  /** @param {Item} item */
  #sendNext(item) {
    const text = this.#numbered(item);
    this.#unacknowledged.push({ seq: this.#seq, text });
    // A busy server lets samples wait a moment, until any other message comes.
    this.#mayBeHeld = Boolean(item.values);
    this.#socket?.send(text);
  }

  /** Over HTTP, which gives an answer. A change of image goes this way so that no gaze can overtake it. @param {Item} item */
  async #call(item) {
    if (item.isReplayMark && this.#expected.splice(0).some((gist) => gist !== ERROR_GIST)) throw cannotResume();
    try {
      const answer = await this.#request(item, (...request) => this.#client.attempt(...request, { timeoutMs: this.#timeoutMs }));
      item.resolve?.(answer);
      this.#outbox.take();
    } catch (error) {
      const { code, status } = /** @type {GazesegError} */ (error);
      const changesImage = Boolean(item.message?.image_id);
      if (isPassing(error) || code === "session_not_found" || (code === "image_not_found" && !changesImage)) throw error;
      item.reject?.(error);
      this.#outbox.take(status !== 401);
    }
    this.#retries.reset();
  }

  /** @param {Item} item @param {(method: string, path: string, body: string | undefined) => Promise<Response>} fetchOnce */
  async #request(item, fetchOnce) {
    if (item.call) {
      const summary = await (await fetchOnce(item.call.method, this.#path + (item.call.query ?? ""), undefined)).json();
      if (item.call.method === "DELETE") this.#result = summary;
      return summary;
    }
    if (!item.message) return undefined;
    const image = { id: item.message.image_id, file: item.file };
    await this.#ensureKept(image);
    const answer = await (await fetchOnce("POST", `${this.#path}/gaze`, this.#numbered(item))).json();
    if (image.id) this.#shown = image;
    return answer;
  }

  /** @param {Item} item */
  #numbered(item) {
    item.seq ??= ++this.#seq;
    const { values = [], message } = item;
    const samples = [];
    for (let at = 0; at < values.length; at += 3) samples.push({ t_ms: values[at], x: values[at + 1], y: values[at + 2] });
    return JSON.stringify({ ...(message ?? { samples }), seq: item.seq, sender: this.#sender });
  }

  /** @param {SessionEvent | {type: "ack", seq: number}} event */
  #hear(event) {
    if (event.type === "ack") {
      this.#unacknowledged = this.#unacknowledged.filter((message) => message.seq > event.seq);
      this.#retries.reset();
      return this.#wake();
    }
    this.#after = event.n;
    // A refusal may not repeat itself in a replay, so errors are not insisted on.
    while (event.type !== "error" && this.#expected.at(-1) === ERROR_GIST) this.#expected.pop();
    if (this.#expected.length || this.#failure) {
      if (gistOf(event) === this.#expected.at(-1)) this.#expected.pop();
      else if (event.type !== "error") this.#failure = cannotResume();
      return this.#wake();
    }
    if (this.#origin) {
      event.n = Math.max(event.n, this.#events.length + 1); // and so the numbers could step back
      this.#events.push(event);
    }
    this.#onEvent(event);
  }
}

/** Samples join the last item where it has room, so that a server that is behind can catch up. @param {Item[]} items @param {number[]} values */
function addValues(items, values) {
  const last = items.at(-1)?.values;
  if (last && last.length < VALUES_PER_MESSAGE) last.push(...values);
  else items.push({ values });
}

/** Without the mask, whose last pixels can differ between processors. @param {Record<string, unknown>} event */
function gistOf({ type, object, image_id, t_ms, start_ms }) {
  return JSON.stringify([type, object, image_id, t_ms, start_ms]);
}

/** @param {unknown} error @returns {error is GazesegError} */
function isPassing(error) {
  return error instanceof GazesegError && PASSING.includes(error.status);
}

function cannotResume() {
  const message = "the server lost the session, and this client cannot rebuild it: others sent to it too, or one of its images is gone";
  return new GazesegError("session_lost", message, 410);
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
