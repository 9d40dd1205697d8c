// Keys, clicks and taps, passed to whoever is listening.

import { byId } from "./study.js";

// A double click must not also answer the next screen.
export const DOUBLE_CLICK_MS = 500;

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
 * @param {number} onset
 * @param {boolean} usesMouse
 */
export function pageTurn(onset, usesMouse) {
  return nextAct((act) =>
    act.is_click
      ? usesMouse && act.time - onset > DOUBLE_CLICK_MS
      : act.time >= onset && act.keys?.[0] === "space",
  );
}

/** @param {Event} event */
function optionAt(event) {
  const button = event.target instanceof Element && event.target.closest("[data-option]");
  return button instanceof HTMLElement ? Number(button.dataset.option) : undefined;
}

addEventListener("keydown", (event) => {
  // Some keyboards need Alt, or AltGr, for their brackets.
  const isShortcut = event.altKey ? !(event.key in PUNCTUATION) : event.ctrlKey;
  // In Safari, only this code marks the Enter that confirms an input method's text.
  if (isShortcut || event.metaKey || event.isComposing || event.keyCode === 229) return;
  const keys = namesOf(event);
  // Enter clicks a form's button that was reached with Tab, and must not pass over the item.
  const isOnButton = event.target instanceof Element && event.target.matches(".page.shown button");
  if (keys[0] === "return" && isOnButton) return;
  const isUsed = !event.repeat && listener?.({ time: event.timeStamp, keys });
  // Firefox would begin a search at these, and Tab would lead out of a trial.
  const isInTrial = !document.querySelector(".page.shown");
  if (isUsed || (isInTrial && ["slash", "apostrophe", "tab"].includes(keys[0]))) {
    event.preventDefault();
  }
});

// In a trial the press counts. On a page it may be the start of scrolling, so the click does.
addEventListener("pointerdown", (event) => {
  const option = optionAt(event);
  if (event.button === 0 && option !== undefined && !document.querySelector(".page.shown")) {
    const isTouch = ["touch", "pen"].includes(event.pointerType);
    listener?.({ time: event.timeStamp, option, is_touch: isTouch });
  }
});

// On iOS a tap becomes a click only if an element listens for one.
byId("stage").addEventListener("click", (event) => {
  const option = document.querySelector(".page.shown") ? optionAt(event) : undefined;
  listener?.({ time: event.timeStamp, option, is_click: true });
});
