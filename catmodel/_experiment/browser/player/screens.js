// A step's screen as parts of the page, all built before it is due.

import { stimulusSize } from "./calibration.js";
import { drawn, noise } from "./drawings.js";
import { pageOf } from "./notices.js";
import { stage } from "./stage.js";
import { make, setVariables, study, unit, wordsOf } from "./study.js";

const SHRINKING = [0.9, 0.8, 0.7, 0.6, 0.5];
// The number of the button that passes over an item, or hands in what was typed.
export const GO_ON = -1;

// One task's. A part that several steps show is made once, so it does not flicker between them.
export class Screens {
  /** @type {Map<string, HTMLElement>} */
  #made = new Map();

  /** @param {Drawing[]} drawings */
  constructor(drawings = []) {
    this.drawings = drawings;
  }

  /** @param {Step[]} steps */
  async prepare(steps) {
    for (const step of steps) {
      if (step.stimulus) {
        for (const part of step.shows) await this.#part(part, step.stimulus);
      } else if (!this.#made.has(JSON.stringify(step))) {
        this.#made.set(JSON.stringify(step), flowing(step));
      }
    }
  }

  /**
   * @param {Step} step
   * @param {(when: When) => boolean} holds
   */
  nodesOf(step, holds = () => true) {
    const shown = step.shows.filter((part) => part.kind !== "words" || !part.when || holds(part.when));
    const keys = step.stimulus ? shown.map((part) => [part, step.stimulus]) : [step];
    return keys.map((key) => /** @type {HTMLElement} */ (this.#made.get(JSON.stringify(key))));
  }

  /**
   * @param {Part} part
   * @param {StimulusPlace} stimulus
   */
  async #part(part, stimulus) {
    const key = JSON.stringify([part, stimulus]);
    let node = this.#made.get(key);
    if (!node) {
      node = stage.add(await this.#build(part, stimulus));
      if (node.matches(".stimulus")) setVariables(node, { top: stimulus.y });
      for (const each of [node, ...node.children]) if (each.matches(".fitted")) shrinkToFit(each);
      this.#made.set(key, node);
    }
    return node;
  }

  /**
   * @param {Part} part
   * @param {StimulusPlace} stimulus
   * @returns {Promise<HTMLElement>}
   */
  async #build(part, stimulus) {
    switch (part.kind) {
      case "picture":
        return drawn(this.drawings[part.drawing], stimulusSize(stimulus));
      case "mask": {
        const picture = await this.#part({ kind: "picture", drawing: part.drawing }, stimulus);
        const { width, height } = (picture.firstElementChild ?? picture).getBoundingClientRect();
        return noise(width, height, part.rows);
      }
      case "words": {
        const node = placedWords(part);
        if (part.below_stimulus) {
          const lower = stimulusSize(stimulus) / 2 + part.below_stimulus * unit();
          setVariables(node, { lower: `${lower}px` });
        }
        return node;
      }
      case "buttons": {
        const buttons = part.buttons.map((each) => placed(button(each, part), each.place));
        return make("div", `group ${part.arranged}`, ...buttons, ...part.anchors.map(placedWords));
      }
      default:
        return make("div", "stimulus fixation");
    }
  }
}

/**
 * @param {HTMLElement} node
 * @param {Place} place
 */
function placed(node, { x, y, letter_size: letters, room: [width, height], held_by: heldBy }) {
  const left = heldBy === "left" ? x : x - (heldBy === "right" ? width : width / 2);
  setVariables(node, { left, top: heldBy === "top" ? y : y + height / 2, width, height, letters });
  node.classList.add("placed", "fitted", `held-by-${heldBy}`);
  return node;
}

/** @param {Words} words */
function placedWords(words) {
  return placed(make("div", words.verdict ?? "", wordsOf(words.paragraphs)), words.place);
}

/**
 * @param {Button} content
 * @param {Buttons} all
 */
function button({ option, label, key }, all) {
  const cap = key ? [make("kbd", "", key)] : [];
  const parts = all.arranged === "list" ? [...cap, wordsOf(label)] : [wordsOf(label), ...cap];
  const node = Object.assign(make("button", "", ...parts), { disabled: !all.by_mouse });
  node.dataset.option = String(option);
  return node;
}

/** @param {Element} node */
function shrinkToFit(node) {
  const parts = /** @type {HTMLElement[]} */ ([...node.children]);
  for (const fit of SHRINKING) {
    const height = parts.reduce((sum, part) => sum + part.offsetHeight, 0);
    const width = Math.max(...parts.map((part) => part.scrollWidth));
    if (height <= node.clientHeight && width <= node.clientWidth) return;
    setVariables(/** @type {HTMLElement} */ (node), { fit });
  }
}

/** @param {Step} step */
function flowing(step) {
  const nodes = step.shows.map((part) => {
    if (part.kind === "words") return wordsOf(part.paragraphs, part.is_hint ? "hint" : "words");
    if (part.kind === "text box") return textBox(part.lines);
    if (part.kind !== "buttons") throw new Error(`A page cannot show a ${part.kind}.`);
    const buttons = part.buttons.map((each) => button(each, part));
    const anchors = part.anchors.map((anchor) => wordsOf(anchor.paragraphs));
    const options = make("div", `options ${part.arranged}`, ...buttons);
    return make("div", "", options, ...(anchors.length ? [make("div", "anchors", ...anchors)] : []));
  });
  if (step.choice?.optional || step.shows.some((part) => part.kind === "text box")) {
    const onward = make("button", "", wordsOf(study.text.next_item));
    onward.dataset.option = String(GO_ON);
    return pageOf(...nodes, onward);
  }
  return pageOf(...nodes);
}

/** @param {number} nLines */
function textBox(nLines) {
  const box =
    nLines > 1
      ? Object.assign(make("textarea"), { rows: Math.min(nLines, 5) })
      : Object.assign(make("input"), { type: "text" });
  return Object.assign(box, { dir: "auto", autocomplete: "off", enterKeyHint: "done" });
}
