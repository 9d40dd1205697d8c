// Rating scales, in forms and in trials. An anchor is part of its point's own button, so that no
// width can part them.

import { make, setVariables, wordsOf } from "./study.js";

/**
 * @param {HTMLElement[]} points
 * @param {Buttons | Item} of Its anchors are spread evenly, from the first point to the last.
 */
export function scaleOf(points, { anchors, is_mirrored: isMirrored }) {
  const gap = (points.length - 1) / Math.max(anchors.length - 1, 1);
  for (const [at, anchor] of anchors.entries()) {
    points[at * gap].append(wordsOf(anchor, "anchor"));
    points[at * gap].classList.add("anchored", at % 2 ? "lowered" : "raised");
  }
  const scale = make("div", gap === 1 ? "scale dense" : "scale", ...points);
  setVariables(scale, { points: points.length, gap });
  return Object.assign(scale, { dir: isMirrored ? "rtl" : "ltr" });
}

/**
 * Where words do not fit side by side, a form's points stand one below another. A trial has no room
 * for that, so every other anchor is lowered.
 * @param {HTMLElement} scale
 */
function fit(scale) {
  const within = (/** @type {string} */ selector) =>
    /** @type {HTMLElement[]} */ ([...scale.querySelectorAll(selector)]);
  scale.classList.remove("crowded");
  for (const point of within(".anchored")) {
    const { x, width } = point.getBoundingClientRect();
    const [left, right] = [x + width / 2, document.body.clientWidth - x - width / 2];
    setVariables(point, { "to-left": `${left - 2}px`, "to-right": `${right - 2}px` });
  }
  const parts = scale.closest("form") ? [scale, ...within(".anchor")] : within(".anchor");
  scale.classList.toggle("crowded", parts.some((each) => each.scrollWidth > each.clientWidth));
  const heights = within(".raised .anchor").map((each) => each.offsetHeight);
  setVariables(scale, { tier: `${Math.max(0, ...heights)}px` });
}

/** @param {ParentNode} node */
export function fitScalesIn(node) {
  for (const scale of node.querySelectorAll(".scale")) fit(/** @type {HTMLElement} */ (scale));
}

addEventListener("resize", () => fitScalesIn(document));
