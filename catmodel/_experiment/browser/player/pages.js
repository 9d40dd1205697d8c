// The pages before a task, among which people can go back, and the question of consent.

import { GO_BACK, nextAct, pageTurn } from "./input.js";
import { pageFor } from "./screens.js";
import { stage } from "./stage.js";

const NO_ANSWER = ["shift", "alt", "capslock", "escape", "f11"];

/**
 * Forwards and back, until the last is turned.
 * @param {Leaf[]} leaves
 * @param {number} at
 */
export async function leafThrough(leaves, at = leaves.length - 1) {
  while (at < leaves.length) {
    stage.sweep();
    at += (await leaves[at](at > 0)) ? 1 : -1;
  }
}

/**
 * Keys are checked only once, so they are not among them.
 * @param {Page[]} pages
 * @returns {Leaf[]}
 */
export function leavesOf(pages) {
  const toRead = pages.filter((page) => !("key" in page));
  return toRead.map(({ step }) => async (canGoBack) => {
    const { onset } = await stage.show([pageFor(step, canGoBack)], { waits: "page" });
    return (await pageTurn(onset, step.uses_mouse)).option !== GO_BACK;
  });
}

/** @param {Page[]} pages */
export async function playPages(pages) {
  for (const [at, page] of pages.entries()) {
    await ("key" in page ? checkKey(page) : leafThrough(leavesOf(pages.slice(0, at + 1))));
  }
}

/** @param {KeyCheck} check */
async function checkKey({ step: request, key, again }) {
  const isAnswer = (/** @type {string} */ name) => !NO_ANSWER.some((each) => name.startsWith(each));
  for (let step = request; ; step = again) {
    const { onset } = await stage.show([pageFor(step)], { waits: "key", keys: [key] });
    const act = await nextAct(({ time, keys }) => time >= onset && Boolean(keys?.every(isAnswer)));
    if (act.keys?.includes(key)) return;
  }
}

/**
 * @param {Task} task
 * @returns {Promise<Played>}
 */
export async function askConsent({ pages, steps: [step] }) {
  const { keys } = /** @type {Choice} */ (step.choice);
  /** @type {Answer[]} */
  const responses = [];
  /** @param {Act} act */
  const optionOf = (act) => act.option ?? keys.findIndex((key) => act.keys?.includes(key));
  /** @type {Leaf} */
  const question = async (canGoBack) => {
    const { onset } = await stage.show([pageFor(step, canGoBack)], { waits: "choice", keys });
    const act = await nextAct((each) => each.option === GO_BACK || optionOf(each) >= 0);
    if (act.option === GO_BACK) return false;
    const rt = Math.max(act.time - onset, 0) / 1000;
    responses.push({ step: 0, option: optionOf(act), rt, by: act.keys ? "key" : "pointer" });
    return true;
  };
  await leafThrough([...leavesOf(pages), question]);
  return { shown: [], responses, typed: "" };
}
