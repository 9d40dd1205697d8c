// The window, the full screen and the focus: what the study needs of them, and what it logs.

import { stimuliFit } from "./calibration.js";
import { pageTurn } from "./input.js";
import { goesByTaps, read, tell } from "./notices.js";
import { stage } from "./stage.js";
import { isTouch, sleep, study } from "./study.js";

const FULL_SCREEN_PATIENCE_MS = 1500;

// WebKit on Linux leaves the full screen at the F key, which many designs use.
const canFillScreen = document.fullscreenEnabled && !/X11.*Version\//.test(navigator.userAgent);

let hasLostFocus = false;
let hadFullScreen = false;

addEventListener("blur", () => (hasLostFocus = true));
document.addEventListener("visibilitychange", () => (hasLostFocus ||= document.hidden));

// Since it was last taken.
export function takeLostFocus() {
  const lost = hasLostFocus || !document.hasFocus();
  hasLostFocus = false;
  return lost;
}

/** @param {[number, number]} room */
function isEnough(room) {
  return room.every((side, at) => side >= study.smallest_window[at]) && stimuliFit(room);
}

/**
 * The name of the page that asks for more room, or null if there is enough.
 * @param {boolean} willFill Whether the page has yet to ask for the full screen.
 */
function lack(willFill = false) {
  // iOS gives the sides of the upright screen, however it is held.
  const [short, long] = [screen.width, screen.height].sort((a, b) => a - b);
  const isUpright = isTouch ? innerHeight > innerWidth : screen.height > screen.width;
  const [width, height] = isUpright ? [short, long] : [long, short];
  if (isEnough([innerWidth, innerHeight])) return null;
  if (willFill && canFillScreen && isEnough([width, height])) return null;
  return isTouch && isEnough([height, width]) ? "turn_device" : "too_small";
}

export async function awaitRoom(willFill = false, onLack = () => {}) {
  if (lack(willFill)) onLack();
  for (let name, told; (name = lack(willFill)); told = name) {
    await (name === told ? sleep(200) : tell(name));
  }
}

/** @param {() => void} onLack */
export async function awaitKeyboard(onLack) {
  if (!study.needs_keyboard || !isTouch) return;
  onLack();
  await pageTurn((await tell("needs_keyboard")).onset, false);
}

// It must follow a key or a click. Where it is refused, as on an iPhone, the study goes on.
export async function fillScreen() {
  if (!canFillScreen) return;
  const request = document.documentElement.requestFullscreen({ navigationUI: "hide" });
  await Promise.race([request.catch(() => {}), sleep(FULL_SCREEN_PATIENCE_MS)]);
  hadFullScreen = document.fullscreenElement !== null;
}

// Between tasks. Gives whether the study had to pause.
export async function makeReady() {
  const hasLeft = hadFullScreen && !document.fullscreenElement;
  if (hasLeft) {
    await read("full_screen");
    await fillScreen();
  }
  const lacksRoom = lack() !== null;
  await awaitRoom();
  return hasLeft || lacksRoom;
}

export async function describeBrowser() {
  const names = [/Firefox\/\d+/, /Edg\/\d+/, /Chrome\/\d+/, /Version\/\d+/];
  const [name] = names.flatMap((pattern) => pattern.exec(navigator.userAgent) ?? []);
  return {
    name: (name ?? "").replace("/", " ").replace("Version", "Safari").replace("Edg", "Edge"),
    refresh_rate: Math.round(10 * (await stage.measureFrames())) / 10,
    width: innerWidth,
    height: innerHeight,
    pixel_ratio: devicePixelRatio,
    is_full_screen: hadFullScreen,
    is_touch: goesByTaps(),
  };
}
