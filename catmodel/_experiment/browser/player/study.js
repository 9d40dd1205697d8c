// What the page was told of the study, and small helpers for building screens.

/** @type {Study} */
export const study = JSON.parse(byId("study").textContent ?? "");

export const isTouch = matchMedia("(pointer: coarse) and (hover: none)").matches;

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} classes
 * @param {(Node | string)[]} children Strings become text, never markup.
 */
export function make(tag, classes = "", ...children) {
  const node = document.createElement(tag);
  node.className = classes;
  node.append(...children);
  return node;
}

/** @param {Paragraphs} paragraphs */
export function wordsOf(paragraphs, classes = "words") {
  const lines = paragraphs.map(([text, dir]) => Object.assign(make("p", "", text), { dir }));
  return make("div", classes, ...lines);
}

/**
 * @param {HTMLElement} node
 * @param {Record<string, string | number>} values
 */
export function setVariables(node, values) {
  for (const [name, value] of Object.entries(values)) {
    node.style.setProperty(`--${name}`, String(value));
  }
}

/** @param {number} milliseconds */
export function sleep(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

/** @returns {Promise<never>} */
export function forever() {
  return new Promise(() => {});
}

/** @param {number[]} numbers */
export function median(numbers) {
  return [...numbers].sort((a, b) => a - b)[numbers.length >> 1];
}

// The pixels in one of the server's screen heights, as --x in style.css.
export function unit() {
  return Math.min(innerHeight, innerWidth / 1.25);
}

/**
 * The same for a stimulus, which on an upright screen takes the height to spare, as --y does.
 * @param {StimulusPlace} stimulus
 */
export function stimulusUnit({ is_alone: isAlone }, [width, height] = [innerWidth, innerHeight]) {
  return Math.min(height, isAlone ? width : 1.6 * width);
}
