// Talking to the server. A result is kept, and sent again, until the server says that it is stored.

import { sleep } from "./study.js";

const PATIENCE_MS = 20000;
const FIRST_PAUSE_MS = 200;
const LONGEST_PAUSE_MS = 3000;
const NO_TASKS = 1e9;
// Well under the server's limit on a message.
const RESULT_BYTES = 48000;

/**
 * The first, and as many more as one message can hold.
 * @param {Result[]} results
 */
function fitting(results) {
  let nBytes = 0;
  return results.filter((result, at) => {
    nBytes += new TextEncoder().encode(JSON.stringify(result)).length;
    return at === 0 || nBytes <= RESULT_BYTES;
  });
}

export class Refusal extends Error {
  /** @param {{refused: string, stored?: number}} content */
  constructor(content) {
    super(content.refused);
    this.stored = content.stored ?? 0;
  }
}

export class Connection {
  /** @type {Task[]} */
  tasks = [];
  /** @type {"reconnecting" | "paused" | "busy" | null} */
  trouble = null;
  onChange = () => {};
  /** @type {Result[]} */
  #unsent = [];
  #wanted = 0;
  #isSending = false;

  /**
   * @param {import("./keeping.js").Keeping} keeping
   * @param {(error: unknown) => void} onFailure
   */
  constructor(keeping, onFailure) {
    this.keeping = keeping;
    this.onFailure = onFailure;
  }

  /** @returns {Promise<{is_finished: boolean, token: string}>} */
  async greet() {
    await this.#sendLeftovers();
    return this.#ask("greeting", () => ({}));
  }

  /**
   * So that the researcher can see who could not take part. Nothing waits for it.
   * @param {"too_small" | "needs_keyboard"} obstacle
   */
  tellOf(obstacle) {
    this.#ask("greeting", () => ({ obstacle })).catch(() => {});
  }

  /** @param {object} browser */
  async open(browser) {
    await this.#sendLeftovers();
    const opening = { page: this.keeping.page, browser, awaits_ending: this.keeping.awaitsEnding() };
    /** @type {Sitting} */
    const sitting = await this.#ask("opening", () => opening);
    this.keeping.keepUnsent([]);
    this.#take(sitting);
    return sitting;
  }

  /** @param {Result} result */
  report(result) {
    this.#unsent.push(result);
    this.keeping.keepUnsent(this.#unsent);
    if (!this.#isSending) {
      this.#isSending = true;
      // Not within the frame that is being drawn.
      sleep(0).then(() => this.#sendAll()).catch(this.onFailure);
    }
  }

  async #sendAll() {
    while (this.#unsent.length) {
      const reply = await this.#send(this.keeping.page, () => this.#unsent, this.#wanted);
      this.#unsent = this.#unsent.filter((result) => result.number >= reply.stored);
      this.keeping.keepUnsent(this.#unsent);
      this.#take(reply);
    }
    this.#isSending = false;
  }

  // Those of an earlier page, which was closed or reloaded before they were stored.
  async #sendLeftovers() {
    const earlier = this.keeping.unsent();
    if (!earlier?.results.length) return;
    try {
      for (let stored = 0; earlier.results.some((result) => result.number >= stored); ) {
        ({ stored } = await this.#send(earlier.page, () => earlier.results, NO_TASKS, stored));
      }
    } catch (error) {
      // The session has gone on elsewhere, and the server's account of it stands.
      if (!(error instanceof Refusal)) throw error;
    }
  }

  /**
   * @param {string} page
   * @param {() => Result[]} results
   * @param {number} wanted
   * @returns {Promise<Reply>}
   */
  async #send(page, results, wanted, stored = 0) {
    const unstored = () => fitting(results().filter((result) => result.number >= stored));
    try {
      const now = () => Date.now() / 1000;
      return await this.#ask("results", () => ({ page, results: unstored(), wanted, now: now() }));
    } catch (error) {
      // They were stored, but the reply was lost.
      const isRepeat = error instanceof Refusal && error.stored > unstored()[0]?.number;
      if (isRepeat) return this.#send(page, results, wanted, error.stored);
      // The design may have changed under a later one, which must not cost the trials before it.
      const isInvalid = error instanceof Refusal && error.message === "invalid";
      const [first, second] = unstored();
      if (isInvalid && second) return this.#send(page, () => [first], wanted, stored);
      throw error;
    }
  }

  /** @param {Reply} reply */
  #take(reply) {
    for (const task of reply.tasks.filter((each) => each.number >= this.#wanted)) {
      this.tasks.push(task);
      this.#wanted = task.number + 1;
    }
    this.onChange();
  }

  /**
   * It tries until the server either answers or refuses for good.
   * @param {string} route
   * @param {() => object} message
   */
  async #ask(route, message) {
    const body = () => JSON.stringify({ link: this.keeping.link, ...message() });
    return this.#persist(async () => {
      // Safari 15 has no AbortSignal.timeout.
      const patience = new AbortController();
      setTimeout(() => patience.abort(), PATIENCE_MS);
      const response = await fetch(`api/${route}`, {
        method: "POST",
        headers: { Authorization: `Bearer ${this.keeping.token}`, "Content-Type": "application/json" },
        body: body(),
        keepalive: route === "results",
        signal: patience.signal,
      });
      const content = await response.json();
      if (!response.ok) throw content.refused ? new Refusal(content) : new Error(route);
      return content;
    });
  }

  /** @param {string} address */
  download(address) {
    return this.#persist(async () => {
      const response = await fetch(address);
      if (!response.ok) throw new Error(address);
      return response.blob();
    });
  }

  /**
   * @template T
   * @param {() => Promise<T>} attempt
   */
  async #persist(attempt) {
    for (let pause = FIRST_PAUSE_MS; ; pause = Math.min(2 * pause, LONGEST_PAUSE_MS)) {
      try {
        const outcome = await attempt();
        this.trouble = null;
        return outcome;
      } catch (error) {
        const reason = error instanceof Refusal ? error.message : "too_slow";
        if (reason === "paused" || reason === "busy") this.trouble = reason;
        else if (reason === "too_slow") this.trouble = "reconnecting";
        else throw error;
        this.onChange();
      }
      // Spread out, so that a restarted server does not hear from everyone at once.
      await sleep(pause * (0.5 + Math.random()));
    }
  }
}
