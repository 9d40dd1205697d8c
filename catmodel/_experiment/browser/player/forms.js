// A form's items, on the browser's own controls. Each is stored once it is confirmed. The browser
// keeps the form so far, so that people can go back, and so that a reload loses nothing.

import { GO_BACK, nextAct } from "./input.js";
import { pageOf, turningButtons } from "./notices.js";
import { leafThrough, leavesOf } from "./pages.js";
import { fitScalesIn, scaleOf } from "./scales.js";
import { stage } from "./stage.js";
import { make, study, wordsOf } from "./study.js";

// So that a double Enter does not pass over the next item.
const EARLIEST_SKIP_MS = 1000;

// The pages before the form's items.
/** @type {Page[]} */
let introduction = [];

/**
 * @param {Task} task
 * @param {Item} item
 * @param {import("./keeping.js").Keeping} keeping
 * @returns {Promise<Played>}
 */
export async function fillIn({ number, pages }, item, keeping) {
  if (pages.length || item.at === 0) introduction = pages;
  /** @type {FormSoFar | null} */
  const kept = keeping.read("form");
  const start = number - item.at;
  // If the form has gone on in another browser, what was kept here is not what is stored.
  const isCurrent = kept?.start === start && kept.reached >= number;
  const form = isCurrent ? kept : { start, reached: number, showing: item.at, drafts: [] };
  const earlier = form.drafts.filter((each) => each.item.at < item.at);
  const draft = { item, answer: form.drafts.find((each) => each.item.at === item.at)?.answer ?? "" };
  const wasShowing = form.drafts.at(-1)?.item.at === item.at ? form.showing : item.at;
  form.drafts = [...earlier, draft];

  /** @type {Leaf[]} */
  const items = form.drafts.map((each) => (canGoBack) => {
    form.showing = each.item.at;
    keeping.write("form", form);
    return ask(each, canGoBack, (answer) => {
      Object.assign(each, { answer, changedIn: number });
      keeping.write("form", form);
    });
  });
  const before = leavesOf(introduction);
  const first = form.drafts.findIndex((each) => each.item.at >= wasShowing);
  await leafThrough([...before, ...items], before.length + first);
  keeping.write("form", item.is_last ? null : { ...form, reached: number + 1 });
  const revised = earlier.filter((each) => each.changedIn === number);
  return {
    shown: [],
    responses: [],
    typed: tidied(draft),
    revised: revised.map((each) => [each.item.at, tidied(each)]),
  };
}

/**
 * Gives true once the answer is confirmed, and false to go back.
 * @param {Draft} draft
 * @param {boolean} canGoBack
 * @param {(answer: string) => void} note
 */
async function ask(draft, canGoBack, note) {
  const { item } = draft;
  const field = item.options.length ? optionsOf(draft) : boxOf(draft);
  const box = /** @type {HTMLInputElement | null} */ (field.querySelector(".box"));
  const control = box ?? field;
  const hint = Object.assign(wordsOf(item.hint, "hint"), { id: `hint-${item.at}` });
  const complaint = Object.assign(make("div", "complaint"), { id: `complaint-${item.at}` });
  complaint.setAttribute("role", "alert");
  control.setAttribute("aria-describedby", `${hint.id} ${complaint.id}`);
  control.setAttribute("aria-required", String(item.required));
  const buttons = turningButtons(canGoBack);
  // What a phone's keyboard hands in is then heard as a click on it.
  buttons.children[0].setAttribute("type", "submit");
  const clear = Object.assign(make("button", "quiet", wordsOf(study.text.clear)), { type: "reset" });
  if (!box && !item.required) hint.append(clear);
  const form = make("form", item.is_scale ? "wide" : "", field, hint, complaint, buttons);
  const page = pageOf(Object.assign(form, { noValidate: true, autocomplete: "off" }));
  fitScalesIn(page);

  /** @param {Fault | null} fault */
  const complain = (fault) => {
    complaint.replaceChildren(...(fault ? [wordsOf(item.refusals[fault])] : []));
    control.setAttribute("aria-invalid", String(fault !== null));
    clear.classList.toggle("absent", !draft.answer);
    if (fault) complaint.scrollIntoView({ block: "nearest" });
  };
  /** @param {string} answer */
  const change = (answer) => {
    note(answer);
    complain(faultOf(draft) === "too_long" ? "too_long" : null);
  };
  form.oninput = () => change(String(new FormData(form).get("answer")));
  form.onreset = () => change("");
  form.onsubmit = (event) => event.preventDefault();
  complain(null);

  const { onset } = await stage.show([page], { waits: "form" });
  for (;;) {
    control.focus({ preventScroll: !box });
    const act = await nextAct(({ keys, option }) => {
      if (!keys) return option !== undefined;
      if (keys[0] === "return") return !(document.activeElement instanceof HTMLTextAreaElement);
      return item.options.some((each) => keys.includes(each.key));
    });
    const key = item.options.findIndex((each) => act.keys?.includes(each.key));
    if (key >= 0) field.querySelectorAll("input")[key].click();
    else if (act.option === GO_BACK) return false;
    else if (act.keys && !draft.answer && act.time - onset < EARLIEST_SKIP_MS) continue;
    else if (faultOf(draft)) complain(faultOf(draft));
    else return true;
  }
}

/** @param {Draft} draft */
function optionsOf({ item, answer }) {
  const labels = item.options.map(({ name, label, key }) => {
    const radio = Object.assign(make("input"), { type: "radio", name: "answer", value: name });
    radio.checked = name === answer;
    const node = make("label", "", radio, wordsOf(label));
    if (key && !item.is_scale) node.append(Object.assign(make("kbd", "", key), { ariaHidden: "true" }));
    return node;
  });
  const options = item.is_scale ? scaleOf(labels, item) : make("div", "list", ...labels);
  const field = make("fieldset", "", make("legend", "", wordsOf(item.prompt)), options);
  field.setAttribute("role", "radiogroup");
  return Object.assign(field, { tabIndex: -1 });
}

/** @param {Draft} draft */
function boxOf({ item, answer }) {
  const box = item.range ? make("input", "box") : Object.assign(make("textarea", "box"), { rows: 5 });
  Object.assign(box, { name: "answer", value: answer });
  // A phone's pad of digits has no minus sign.
  if (item.range && item.range[0] >= 0) box.inputMode = "decimal";
  return make("label", "typed", wordsOf(item.prompt), box);
}

/**
 * Every script has its digits in one run, from 0 to 9.
 * @param {string} digit
 */
function latinDigit(digit) {
  let [code, value] = [digit.codePointAt(0) ?? 0, 0];
  while (/\p{Nd}/u.test(String.fromCodePoint(--code))) value++;
  return String(value % 10);
}

/** @param {Draft} draft */
function tidied({ item, answer }) {
  if (item.options.length) return answer;
  const text = answer.replace(/\p{Cs}/gu, "\ufffd").replace(/[^\P{Cc}\n\t]/gu, " ").trim();
  if (!item.range) return text;
  const latin = text.normalize("NFKC").replace(/\p{Nd}/gu, latinDigit);
  return latin.replace("\u2212", "-").replace("\u066b", ".");
}

/**
 * The server checks it again, in Item.fault.
 * @param {Draft} draft
 * @returns {Fault | null}
 */
function faultOf(draft) {
  const [{ required, range, longest }, answer] = [draft.item, tidied(draft)];
  if (!answer) return required ? "no_answer" : null;
  if ([...answer].length > longest) return "too_long";
  if (!range) return null;
  if (!/^[-+]?(\d+|\d*[.,]\d+)$/.test(answer)) return "not_a_number";
  const isInRange = (/** @type {string} */ number) => range[0] <= +number && +number <= range[1];
  const mayBeThousands = /^[-+]?[1-9]\d{0,2}[.,]\d{3}$/.test(answer);
  if (mayBeThousands && (answer.includes(",") || isInRange(answer.replace(".", "")))) {
    return "not_a_number";
  }
  return isInRange(answer.replace(",", ".")) ? null : "out_of_range";
}
