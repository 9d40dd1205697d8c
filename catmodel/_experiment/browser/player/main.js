// A sitting, from the link to the ending.

import { calibrate, calibration } from "./calibration.js";
import { Connection, Refusal } from "./connection.js";
import { fillIn } from "./forms.js";
import { Keeping } from "./keeping.js";
import { loadMedia } from "./media.js";
import { end, goesByTaps, halt, pageOf, read, said, tell } from "./notices.js";
import { askConsent, leafThrough, leavesOf, playPages } from "./pages.js";
import { stage } from "./stage.js";
import { playSteps } from "./steps.js";
import { byId, make, setVariables, sleep, study } from "./study.js";
import * as surroundings from "./surroundings.js";

// A wait is first a blank screen, and only then explained. Afterwards there is time to get ready.
const QUIET_WAIT_MS = 1000;
const SECONDS_TO_GET_READY = 1;

// The trials that were missed since the participant last did anything.
let nMissed = 0;

async function sit() {
  document.documentElement.dir = study.direction;
  setVariables(document.documentElement, study.colours);
  document.body.classList.toggle("touch", goesByTaps());
  const keeping = new Keeping();
  const connection = new Connection(keeping, fail);
  const greeting = await explained(connection.greet(), connection);
  keeping.keepToken(greeting.token);
  if (!greeting.is_finished) {
    const tellOfSize = () => connection.tellOf("too_small");
    await surroundings.awaitKeyboard(() => connection.tellOf("needs_keyboard"));
    await surroundings.awaitRoom(true, tellOfSize);
    await read("start");
    await surroundings.fillScreen();
    await surroundings.awaitRoom(false, tellOfSize); // still before a slot is taken
  }
  keeping.takeOver(() => halt("elsewhere"));
  const sitting = await load(connection);
  for (;;) {
    const waited = await awaitTask(connection);
    const task = /** @type {Task} */ (connection.tasks.shift());
    document.body.dataset.task = String(task.number);
    stage.sweep();
    keeping.noteProgress(task);
    if (task.ending) return finish(task, task.ending, keeping.returnLink());
    if (!calibration && task.steps.some((step) => step.stimulus?.in_degrees)) {
      await surroundings.makeReady();
      await calibrate(`${keeping.prefix} calibration`, sitting.usual_distance_cm);
    }
    connection.report(await perform(task, waited, keeping));
  }
}

/** @param {Connection} connection */
async function load(connection) {
  const bar = Object.assign(make("progress"), { value: 0.05, ariaLabel: said("loading").textContent });
  const page = pageOf(said("loading"), bar);
  await stage.show([page]);
  const opening = connection.open(await surroundings.describeBrowser());
  const sitting = await explained(opening, connection, page);
  setVariables(document.documentElement, sitting.colours);
  await stage.show([page]);
  const download = connection.download.bind(connection);
  const loading = loadMedia(sitting, download, (share) => (bar.value = 0.05 + 0.95 * share));
  await explained(loading, connection, page);
  return sitting;
}

/**
 * @param {Task} task
 * @param {number} waited
 * @param {Keeping} keeping
 * @returns {Promise<Result>}
 */
async function perform(task, waited, keeping) {
  if (task.progress !== undefined) showProgress(task.progress);
  let paused = await surroundings.makeReady();
  await playPages(task.pages);
  if (task.pages.length) {
    paused = await surroundings.makeReady();
    surroundings.takeLostFocus(); // a break is the participant's own time
    nMissed = 0;
  } else if (task.pause && nMissed >= task.pause.after) {
    await playPages([task.pause.page]);
    await surroundings.makeReady();
    [paused, nMissed] = [true, 0];
  }
  // It is hidden during trials in which nothing but the stimulus may show.
  if (task.steps[0]?.stimulus?.is_alone) byId("progress").hidden = true;
  let played;
  if (task.item) played = await fillIn(task, task.item, keeping);
  else if (task.steps[0].stimulus) played = await playSteps(task.steps, task.drawings);
  else played = await askConsent(task);
  if (task.steps.some((step) => step.choice)) nMissed = played.responses.length ? 0 : nMissed + 1;
  const circumstances = {
    lost_focus: surroundings.takeLostFocus(),
    paused,
    frame_rate: stage.takeFrameRate(),
    window_width: innerWidth,
    window_height: innerHeight,
    waited: task.pages.length ? 0 : waited,
  };
  const origin = (Date.now() - performance.now()) / 1000;
  return { number: task.number, ...played, origin, circumstances, calibration };
}

/**
 * Gives the seconds by which the task came too late.
 * @param {Connection} connection
 */
async function awaitTask(connection) {
  const isThere = () => connection.tasks.length > 0 && connection.trouble !== "paused";
  await sleep(0); // so that the screen that has just been shown is drawn first
  if (isThere()) return 0;
  const due = stage.due === null ? 0 : stage.due - stage.frame / 2;
  const since = await stage.frameFrom(due, isThere);
  if (isThere()) return 0;
  await stage.show([], { hasCursor: false }, since);
  const arrival = new Promise((resolve) => (connection.onChange = () => isThere() && resolve(null)));
  connection.onChange();
  await explained(arrival, connection);
  const waited = Math.round(performance.now() - since) / 1000;
  if (document.body.dataset.waits) await stage.show([], { seconds: SECONDS_TO_GET_READY });
  return waited;
}

/**
 * While the server keeps the participant waiting, say why.
 * @template T
 * @param {Promise<T>} awaited
 * @param {Connection} connection
 * @param {HTMLElement} [meanwhile] What is showing, and shows for as long as nothing is wrong.
 */
async function explained(awaited, connection, meanwhile) {
  const over = awaited.then(() => true, () => true);
  let told = "";
  while (!(await Promise.race([over, sleep(QUIET_WAIT_MS)]))) {
    const reason = connection.trouble ?? (meanwhile ? "" : told || "loading");
    if (reason === told) continue;
    told = reason;
    await (meanwhile && !reason ? stage.show([meanwhile]) : tell(reason));
  }
  return awaited;
}

/** @param {number | null} share */
function showProgress(share) {
  const bar = byId("progress");
  bar.hidden = share === null;
  bar.ariaLabel = said("progress").textContent;
  bar.setAttribute("aria-valuenow", String(share));
  setVariables(bar, { done: share ?? 0 });
}

/**
 * @param {Task} task
 * @param {Ending} ending
 * @param {string} link
 */
async function finish(task, ending, link) {
  await stage.runOut();
  showProgress(null);
  await playPages(task.pages);
  if (document.fullscreenElement) document.exitFullscreen().catch(() => {});
  await leafThrough([...leavesOf(task.pages), (canGoBack) => end(ending, link, canGoBack)]);
}

/** @param {unknown} error */
function fail(error) {
  if (!(error instanceof Refusal)) {
    halt("unsupported");
    throw error;
  }
  if (error.message in study.text) halt(error.message);
  // The server has another account of the session, and the page starts again from that.
  else if (document.body.dataset.task) location.reload();
  else halt("bad_link");
}

// A new link differs from the old one only after the #.
addEventListener("hashchange", () => location.reload());
sit().catch(fail);
