// The player's own pages. Their words come from the design's [online.text].

import { GO_BACK, GO_ON, nextAct, pageTurn } from "./input.js";
import { stage } from "./stage.js";
import { byId, forever, isTouch, make, sleep, study, wordsOf } from "./study.js";

/** @param {(Node | string)[]} children */
export function pageOf(...children) {
  const page = stage.add(Object.assign(make("div", "page", ...children), { tabIndex: 0 }));
  noteLength(page);
  return page;
}

/** @param {Element} page */
function noteLength(page) {
  page.classList.remove("long");
  page.classList.toggle("long", page.scrollHeight > page.clientHeight);
}

addEventListener("resize", () => document.querySelectorAll(".page").forEach(noteLength));

/**
 * The way on is the first that Tab reaches.
 * @param {boolean} canGoBack
 */
export function turningButtons(canGoBack, canGoOn = true) {
  const button = (/** @type {string} */ name, /** @type {number} */ option) => {
    const node = Object.assign(make("button", name, said(name)), { type: "button" });
    node.dataset.option = String(option);
    return node;
  };
  const buttons = make("div", "turning");
  if (canGoOn) buttons.append(button("next_item", GO_ON));
  if (canGoBack) buttons.append(button("back", GO_BACK));
  return buttons;
}

/** @param {string} name */
export function said(name) {
  return wordsOf(study.text[name]);
}

export function goesByTaps() {
  return isTouch && !study.needs_keyboard;
}

export function hint() {
  return wordsOf(study.text[goesByTaps() ? "tap" : "next_page"], "hint");
}

/** @param {string} name */
export function tell(name) {
  return stage.show([pageOf(said(name))], { waits: name });
}

/** @param {string[]} names */
export async function read(...names) {
  const page = pageOf(...names.map(said), hint(), turningButtons(false));
  const { onset } = await stage.show([page], { waits: "page" });
  await pageTurn(onset, true);
}

/** @param {string} name */
export function halt(name) {
  byId("progress").hidden = true;
  stage.halt(pageOf(said(name)), name);
}

/** @param {number} seconds From now. The time is rounded up to a minute. */
function timeIn(seconds) {
  const time = new Date(60000 * Math.ceil((Date.now() / 1000 + seconds) / 60));
  // It would throw on a tag that is not well formed, and the code would never be shown.
  const [locale] = /^\w+(-[a-z]{4}\b)?(-[a-z]{2}\b)?/i.exec(document.documentElement.lang) ?? [];
  return time.toLocaleString(locale, { dateStyle: "full", timeStyle: "short" });
}

/**
 * @param {Ending} ending
 * @param {string} returnLink
 * @param {boolean} canGoBack
 * @returns {Promise<false>} Only if the participant goes back.
 */
export async function end({ paragraphs, code, url, seconds, next_day: nextDay }, returnLink, canGoBack) {
  const time = nextDay ? timeIn(nextDay.in_seconds) : "";
  const page = pageOf(wordsOf(paragraphs.map(([text, dir]) => [text.replaceAll("{time}", time), dir])));
  if (nextDay?.needs_link) {
    const link = Object.assign(make("div", "code link", returnLink), { dir: "ltr" });
    page.append(make("div", "", said("return_link"), link));
  }
  if (code) page.append(make("div", "", said("code"), make("div", "code", code)));
  if (url) page.append(Object.assign(make("a", "button", said("leave")), { href: url }));
  if (canGoBack) page.append(turningButtons(true, false));
  const { onset } = await stage.show([page], { waits: "end" });
  const leaves = (/** @type {Act} */ act) => act.time >= onset && act.keys?.[0] === "space";
  const acting = nextAct((act) => act.option === GO_BACK || Boolean(url && leaves(act)));
  // Nobody is taken away from a link that they have yet to copy.
  const waiting = url && !nextDay?.needs_link ? sleep(1000 * seconds) : forever();
  const act = await Promise.race([acting, waiting.then(() => null)]);
  if (act?.option === GO_BACK) return false;
  location.assign(url);
  return forever();
}
