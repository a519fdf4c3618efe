// The two ways to feed a session from the page.

const SAMPLE_MS = 16;

/** Sends the cursor's place as a tracker would, for as long as it has one. */
export class MouseGaze {
  #timer = null;
  #session = null;
  #point = null;

  moveTo(session, point) {
    if (!point || session !== this.#session) this.stop();
    [this.#session, this.#point] = [session, point];
    if (point) this.#timer ??= setInterval(() => session.addSample(performance.now(), this.#point.x, this.#point.y), SAMPLE_MS);
  }

  stop() {
    if (this.#timer === null) return;
    clearInterval(this.#timer);
    this.#timer = null;
    // A lost sample a second on tells the session that the gaze has left.
    this.#session.send({ samples: [{ t_ms: performance.now() + 1000, x: null, y: null }], flush: true });
  }
}

/** Clicks, grouped by the object that they describe. */
export class Clicking {
  #session;
  #history = []; // each click's group, in order
  #group = null;

  constructor(session) {
    this.#session = session;
  }

  get clicks() {
    return this.#group?.clicks ?? [];
  }

  get object() {
    return this.#group?.object ?? null;
  }

  get canUndo() {
    return this.#history.length > 0;
  }

  async add(click) {
    if (!click.positive && !this.clicks.length) throw new Error("First click on the object, then on what to leave out.");
    const group = this.#group ?? { clicks: [] };
    await this.#set(group, [...group.clicks, click]);
    this.#history.push(group);
  }

  async undo() {
    const group = this.#history.at(-1);
    if (!group) return;
    await this.#set(group, group.clicks.slice(0, -1));
    this.#history.pop();
  }

  startNext() {
    this.#group = null;
  }

  async #set(group, clicks) {
    const events = await this.#session.post(group.object ? { clicks, object: group.object, replace: true } : { clicks });
    group.object ??= events.find((event) => event.type === "object")?.id;
    group.clicks = clicks;
    this.#group = clicks.length ? group : null;
  }
}
