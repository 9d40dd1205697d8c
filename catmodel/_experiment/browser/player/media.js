// A sitting's images, sounds and font. All are fetched before it begins.

import { setVariables } from "./study.js";

const DOWNLOADS_AT_ONCE = 4;

/** @type {Map<string, Blob>} */
const images = new Map();
/** @type {Map<string, AudioBuffer>} */
const sounds = new Map();
/** @type {AudioContext | undefined} */
let speaker;

/**
 * @param {Sitting} sitting
 * @param {(address: string) => Promise<Blob>} download
 * @param {(share: number) => void} onProgress
 */
export async function loadMedia(sitting, download, onProgress) {
  const waiting = [...sitting.images, ...sitting.sounds, ...(sitting.font ? [sitting.font] : [])];
  const total = waiting.length;
  let nDone = 0;
  if (sitting.sounds.length) speaker = new AudioContext({ latencyHint: "interactive" });
  if (sitting.font_name) useFont(sitting.font_name);

  async function work() {
    for (let address; (address = waiting.pop()); onProgress(++nDone / total)) {
      const blob = await download(address);
      if (address === sitting.font) {
        document.fonts.add(await new FontFace("design", await blob.arrayBuffer()).load());
        useFont("design");
      } else if (speaker && sitting.sounds.includes(address)) {
        sounds.set(address, await speaker.decodeAudioData(await blob.arrayBuffer()));
      } else {
        images.set(address, blob);
      }
    }
  }
  await Promise.all(Array.from({ length: DOWNLOADS_AT_ONCE }, work));
}

/** @param {string} family */
function useFont(family) {
  setVariables(document.documentElement, { font: JSON.stringify(family) });
}

/** @param {string} address */
export function decodedImage(address) {
  return createImageBitmap(/** @type {Blob} */ (images.get(address)));
}

/** @param {string | null} address */
export function play(address) {
  if (speaker && address) {
    const source = new AudioBufferSourceNode(speaker, { buffer: sounds.get(address) });
    source.connect(speaker.destination);
    source.start();
  }
}

// Some browsers let sound start only while a key or a tap is being handled. After a call or a locked
// screen, iOS leaves the speaker "interrupted".
for (const name of ["keydown", "pointerup", "click"]) {
  addEventListener(name, () => speaker?.state !== "running" && speaker?.resume());
}
