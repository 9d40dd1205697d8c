// Keys, clicks and taps, passed to whoever is listening.

import { byId } from "./study.js";

import { stage } from "./stage.js";

// The numbers of the buttons that turn a page.
export const [GO_ON, GO_BACK] = [-1, -2];
// A press this soon after another, of the same key or this near it, is the second half of a double.
const [DOUBLE_TAP_MS, DOUBLE_TAP_PIXELS] = [500, 30];

/** @type {Record<string, string>} */
const PUNCTUATION = {
  ",": "comma", ".": "period", "/": "slash", ";": "semicolon", "'": "apostrophe",
  "-": "minus", "=": "equal", "[": "bracketleft", "]": "bracketright",
};
/** @type {Record<string, string>} */
const OTHER_NAMES = { enter: "return", numpadenter: "return", quote: "apostrophe" };

/**
 * By the key's label or, on a keyboard with another script, by its place. The names are a design's.
 * @param {KeyboardEvent} event
 */
export function namesOf(event) {
  const [, pad, digit] = /^(?:Digit|(Numpad))(\d)$/.exec(event.code) ?? [];
  const label = event.key.toLowerCase();
  if (pad) return [`num_${digit}`, digit];
  // A German keyboard has its slash on the 7, and a French one its minus on the 6.
  if (digit) return label in PUNCTUATION ? [PUNCTUATION[label], digit] : [digit];
  if (/^[a-z0-9]$/.test(label)) return [label];
  if (label === " ") return ["space"];
  const place = (event.code || event.key).toLowerCase().replace(/^(key|arrow)/, "");
  return [PUNCTUATION[label] ?? OTHER_NAMES[place] ?? place];
}

/** @type {((act: Act) => boolean) | null} */
let listener = null;

/** @param {((act: Act) => boolean) | null} hear It says whether the act meant anything. */
export function listen(hear) {
  listener = hear;
}

/**
 * @param {(act: Act) => boolean} isWanted
 * @returns {Promise<Act>}
 */
export function nextAct(isWanted) {
  return new Promise((resolve) => {
    listen((act) => {
      if (!isWanted(act)) return false;
      listen(null);
      resolve(act);
      return true;
    });
  });
}

/**
 * Only its buttons turn a page that must be scrolled.
 * @param {number} onset
 * @param {boolean} usesMouse
 */
export function pageTurn(onset, usesMouse) {
  return nextAct((act) => {
    if (act.is_click && act.option !== undefined) return true;
    if (document.querySelector(".page.shown.long")) return false;
    return act.is_click ? usesMouse : act.time >= onset && act.keys?.[0] === "space";
  });
}

/** @param {Event} event */
function optionAt(event) {
  const button = event.target instanceof Element && event.target.closest("[data-option]");
  return button instanceof HTMLElement ? Number(button.dataset.option) : undefined;
}

/** @type {KeyboardEvent | null} */
let lastKey = null;

addEventListener("keydown", (event) => {
  // Some keyboards need Alt, or AltGr, for their brackets.
  const isShortcut = event.altKey ? !(event.key in PUNCTUATION) : event.ctrlKey;
  // In Safari, only this code marks the Enter that confirms an input method's text.
  if (isShortcut || event.metaKey || event.isComposing || event.keyCode === 229) return;
  const keys = namesOf(event);
  const isIn = (/** @type {string} */ selector) =>
    event.target instanceof Element && event.target.matches(`.page.shown ${selector}`);
  // A held Enter must not hand in one item after another.
  if (keys[0] === "return" && event.repeat && !isIn("textarea")) event.preventDefault();
  // These click a button that was reached with Tab.
  if (["return", "space"].includes(keys[0]) && isIn("button")) return;
  const time = event.timeStamp;
  const before = lastKey?.key === event.key ? lastKey.timeStamp : -Infinity;
  if (!event.repeat) lastKey = event;
  const act = { time, began: time - before < DOUBLE_TAP_MS ? before : time, keys };
  const isUsed = !event.repeat && listener?.(act);
  // Firefox would begin a search at these, and Tab would lead out of a trial.
  const isInTrial = !document.querySelector(".page.shown");
  if (isUsed || (isInTrial && ["slash", "apostrophe", "tab"].includes(keys[0]))) {
    event.preventDefault();
  }
});

/** @type {PointerEvent | null} */
let lastPress = null;
// When the tap that is under way began. A double tap begins with its first half.
let began = Infinity;

// In a trial the press counts. On a page it may be the start of scrolling, so the click does.
addEventListener("pointerdown", (event) => {
  const { timeStamp = -Infinity, clientX = 0, clientY = 0 } = lastPress ?? {};
  const isNear = Math.hypot(event.clientX - clientX, event.clientY - clientY) < DOUBLE_TAP_PIXELS;
  began = isNear && event.timeStamp - timeStamp < DOUBLE_TAP_MS ? timeStamp : event.timeStamp;
  lastPress = event;
  const option = optionAt(event);
  if (event.button === 0 && option !== undefined && !document.querySelector(".page.shown")) {
    const isTouch = ["touch", "pen"].includes(event.pointerType);
    listener?.({ time: event.timeStamp, began, option, is_touch: isTouch });
  }
});

// On iOS a tap becomes a click only if an element listens for one.
byId("stage").addEventListener("click", (event) => {
  const isStale = event.detail > 0 && began < stage.onset;
  began = Infinity;
  if (isStale) return event.preventDefault();
  const option = document.querySelector(".page.shown") ? optionAt(event) : undefined;
  listener?.({ time: event.timeStamp, option, is_click: true });
});
