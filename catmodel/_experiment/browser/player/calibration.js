// Degrees of visual angle, from a card held to the screen and from the blind spot. The method is
// that of Li, Joo, Yeatman and Reinecke (2020).

import { GO_ON, nextAct, pageTurn } from "./input.js";
import { goesByTaps, hint, pageOf, read, said, turningButtons } from "./notices.js";
import { stage } from "./stage.js";
import { make, median, stimulusUnit, study } from "./study.js";

const CARD_CM = 8.56;
// Browsers take an inch to be 96 of their pixels.
const USUAL_PIXELS_PER_CM = 96 / 2.54;
const USUAL_DISTANCE_CM = 57;
const BLIND_SPOT_DEGREES = 13.5;
const N_SWEEPS = 5;
const SWEEP_CM_PER_SECOND = 4;
const PLAUSIBLE_CM = [25, 120];
// Among the middle three sweeps, as a share of their median.
const LARGEST_SPREAD = 0.25;
// As a share of the screen's height, with a question beneath it.
const LARGEST_STIMULUS = 0.62;

/** @type {Calibration | null} */
export let calibration = null;

/** @param {number} degrees */
function tan(degrees) {
  return Math.tan((degrees * Math.PI) / 180);
}

/**
 * In the page's pixels. Until there is a calibration, it takes the usual screen and distance.
 * @param {StimulusPlace} stimulus
 */
export function stimulusSize(stimulus) {
  if (!stimulus.in_degrees) return stimulus.size * stimulusUnit(stimulus);
  const density = calibration ? calibration.pixels_per_cm / devicePixelRatio : USUAL_PIXELS_PER_CM;
  return 2 * (calibration?.distance_cm ?? USUAL_DISTANCE_CM) * tan(stimulus.size / 2) * density;
}

/** @param {[number, number]} room */
export function stimuliFit(room = [innerWidth, innerHeight]) {
  const largest = (/** @type {StimulusPlace} */ each) =>
    stimulusUnit(each, room) * (each.is_alone ? 1 : LARGEST_STIMULUS);
  return study.stimuli.every((each) => stimulusSize(each) <= largest(each));
}

/**
 * Once for each tab. The usual distance has been seen to fit, so sitting closer mends a misfit.
 * @param {string} name The one under which the tab keeps it.
 * @param {number | null} labDistance
 */
export async function calibrate(name, labDistance) {
  calibration ??= JSON.parse(sessionStorage.getItem(name) ?? "null");
  if (calibration) return;
  calibration = await measure(labDistance ?? USUAL_DISTANCE_CM);
  while (!stimuliFit()) {
    await read("too_far");
    calibration = await measure(USUAL_DISTANCE_CM);
  }
  sessionStorage.setItem(name, JSON.stringify(calibration));
}

/** @param {number} assumedDistance It is taken after two failures, and the result says so. */
async function measure(assumedDistance) {
  const measured = await matchCard();
  const density = measured ?? USUAL_PIXELS_PER_CM;
  await read("blind_spot");
  let distance = await findDistance(density);
  if (distance === null) {
    await read("blind_spot_again", "blind_spot");
    distance = await findDistance(density);
  }
  return {
    pixels_per_cm: Math.min(Math.max(density * devicePixelRatio, 5), 500),
    distance_cm: distance ?? assumedDistance,
    is_measured: measured !== null && distance !== null,
  };
}

// The page's pixels in a centimetre, or null if the card was left as it was.
async function matchCard() {
  const card = make("div", "card");
  const slider = Object.assign(make("input"), { type: "range", min: "150", max: "800", value: "240" });
  const first = slider.value;
  const resize = () => void (card.style.width = `${slider.value}px`);
  slider.addEventListener("input", resize);
  resize();
  slider.ariaLabel = said("card").textContent;
  const page = pageOf(said("card"), slider, card, turningButtons(false));
  // Here a tap is for the slider, and only the button goes on.
  if (!goesByTaps()) page.append(hint());
  page.classList.add("measuring");
  const { onset } = await stage.show([page], { waits: "card" });
  slider.focus();
  await nextAct((act) => act.time >= onset && (act.keys?.[0] === "space" || act.option === GO_ON));
  return slider.value === first ? null : Number(slider.value) / CARD_CM;
}

/** @param {number} density */
async function findDistance(density) {
  const distances = [];
  while (distances.length < N_SWEEPS) {
    distances.push((await sweep(density)) / density / tan(BLIND_SPOT_DEGREES));
  }
  distances.sort((a, b) => a - b);
  const middle = median(distances);
  const isSteady = distances[N_SWEEPS - 2] - distances[1] <= LARGEST_SPREAD * middle;
  const isPlausible = PLAUSIBLE_CM[0] <= middle && middle <= PLAUSIBLE_CM[1];
  return isSteady && isPlausible ? Math.round(10 * middle) / 10 : null;
}

/**
 * How many pixels the dot was from the square when it disappeared.
 * @param {number} density
 */
async function sweep(density) {
  const dot = make("div", "mark dot");
  const marks = stage.add(make("div", "group", make("div", "mark"), dot));
  const { onset } = await stage.show([marks], { waits: "blind spot", hasCursor: false });
  const gapAt = (/** @type {number} */ time) =>
    (((time - onset) / 1000) * SWEEP_CM_PER_SECOND * density) % innerWidth;
  let isOver = false;
  const press = pageTurn(onset, true).finally(() => (isOver = true));
  while (!isOver) dot.style.translate = `${-gapAt(await stage.nextFrame())}px`;
  return gapAt((await press).time);
}
