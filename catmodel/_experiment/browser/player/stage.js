// Screens in time. Each is built beforehand, out of sight, and shown on the frame that is due.

import { byId, forever, median } from "./study.js";

const FRAMES_TO_MEASURE = 21;

class Stage {
  frame = 1000 / 60;
  // When the screen's time is up, if it has one.
  /** @type {number | null} */
  due = null;
  // When the screen appeared.
  onset = 0;
  /** @type {number[]} */
  #intervals = [];
  #isHalted = false;
  #root = byId("stage");

  /**
   * The next frame's time, or the present if that frame has come late.
   * @returns {Promise<number>}
   */
  nextFrame() {
    return new Promise((resolve) => {
      requestAnimationFrame((time) => {
        const now = performance.now();
        resolve(now - time > this.frame ? now : time);
      });
    });
  }

  async measureFrames() {
    /** @type {number[]} */
    const times = [];
    while (times.length < FRAMES_TO_MEASURE) times.push(await this.nextFrame());
    this.frame = Math.max(median(times.slice(1).map((time, at) => time - times[at])), 1);
    return 1000 / this.frame;
  }

  // Over the timed screens since it was last taken.
  takeFrameRate() {
    const intervals = this.#intervals.splice(0);
    const total = intervals.reduce((sum, each) => sum + each, 0);
    return total > 0 ? Math.round((1000 * intervals.length) / total) : null;
  }

  /** @param {HTMLElement} node */
  add(node) {
    this.#root.append(node);
    return node;
  }

  // Remove all that is out of sight.
  sweep() {
    for (const node of this.#root.querySelectorAll(":scope > :not(.shown)")) node.remove();
  }

  /**
   * It returns within the first frame from `time` on, or from when `isOver` holds.
   * @param {number} time
   */
  async frameFrom(time, isOver = () => false) {
    let now = await this.nextFrame();
    while (now < time && !isOver()) {
      const before = now;
      now = await this.nextFrame();
      this.#intervals.push(now - before);
    }
    return now;
  }

  // Half a frame early, so that it lands on the frame that is due.
  runOut() {
    return this.frameFrom(this.due === null ? 0 : this.due - this.frame / 2);
  }

  /**
   * Replace the screen once its time is up.
   * @param {HTMLElement[]} nodes
   * @param {{seconds?: number | null, waits?: string, keys?: string[], hasCursor?: boolean}} how
   * @param {number} [frameTime] Given if this is called within the frame that is due.
   */
  async show(nodes, how = {}, frameTime) {
    const onset = frameTime ?? (await this.runOut());
    if (this.#isHalted) await forever();
    const late = this.due === null ? 0 : Math.max(0, Math.round((onset - this.due) / this.frame));
    this.due = how.seconds ? onset + 1000 * how.seconds : null;
    this.onset = onset;
    this.#replace(nodes);
    // These say what the page is waiting for, to the style sheet and to tests.
    Object.assign(document.body.dataset, {
      waits: how.waits ?? "",
      keys: how.keys?.join(",") ?? "",
      cursor: how.hasCursor === false ? "none" : "",
    });
    return { onset, late };
  }

  /**
   * The last screen, whatever else is under way.
   * @param {HTMLElement} node
   * @param {string} reason
   */
  halt(node, reason) {
    if (this.#isHalted) return;
    this.#isHalted = true;
    this.#replace([this.add(node)]);
    Object.assign(document.body.dataset, { waits: reason, keys: "", cursor: "" });
  }

  /** @param {HTMLElement[]} nodes */
  #replace(nodes) {
    for (const node of this.#root.querySelectorAll(".shown")) node.classList.remove("shown");
    for (const node of nodes) node.classList.add("shown");
    // So that the space bar and the arrow keys scroll a long page.
    if (nodes[0]?.classList.contains("page")) nodes[0].focus({ preventScroll: true });
  }
}

export const stage = new Stage();
