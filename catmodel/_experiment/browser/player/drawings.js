// Stimuli, drawn in the screen's own pixels. Sizes that are passed in are in the page's.

import { decodedImage } from "./media.js";
import { make, setVariables, unit, wordsOf } from "./study.js";

/**
 * @param {Drawing} drawing
 * @param {number} size
 * @returns {Promise<HTMLElement>}
 */
export async function drawn(drawing, size) {
  switch (drawing.kind) {
    case "paths":
      return paths(drawing, Math.min(size, (drawing.largest ?? Infinity) * unit()));
    case "grating":
      return grating(drawing, size);
    case "image": {
      const largest = innerHeight > innerWidth ? (drawing.largest ?? Infinity) : Infinity;
      return photo(drawing, Math.min(size, largest * unit()) * drawing.share);
    }
    case "words":
      return lettering(drawing, size);
  }
}

/**
 * Black and white squares.
 * @param {number} width
 * @param {number} height
 * @param {number} nRows
 */
export function noise(width, height, nRows) {
  const squares = new ImageData(Math.max(Math.round((nRows * width) / (height || 1)), 1), nRows);
  for (let at = 0; at < squares.data.length; at += 4) {
    squares.data.fill(Math.random() < 0.5 ? 0 : 255, at, at + 3);
    squares.data[at + 3] = 255;
  }
  const small = Object.assign(make("canvas"), { width: squares.width, height: squares.height });
  small.getContext("2d")?.putImageData(squares, 0, 0);
  const { canvas, pen } = blank(width, height);
  pen.imageSmoothingEnabled = false;
  pen.drawImage(small, 0, 0, canvas.width, canvas.height);
  return canvas;
}

/**
 * @param {number} width
 * @param {number} height
 */
function blank(width, height) {
  const canvas = make("canvas", "stimulus");
  canvas.width = Math.max(Math.round(width * devicePixelRatio), 1);
  canvas.height = Math.max(Math.round(height * devicePixelRatio), 1);
  setVariables(canvas, {
    across: `${canvas.width / devicePixelRatio}px`,
    down: `${canvas.height / devicePixelRatio}px`,
  });
  return { canvas, pen: /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d")) };
}

/**
 * @param {Paths} drawing
 * @param {number} size
 */
function paths(drawing, size) {
  const { canvas, pen } = blank(size * drawing.aspect, size);
  const scale = canvas.height / 2 / drawing.half;
  pen.setTransform(scale, 0, 0, scale, canvas.width / 2, canvas.height / 2);
  pen.lineCap = pen.lineJoin = "round";
  for (const stroke of drawing.strokes) {
    const outline = new Path2D(stroke.path);
    if (stroke.fill) {
      pen.fillStyle = stroke.fill;
      pen.fill(outline, "evenodd");
    }
    if (stroke.pattern) {
      const { path, period, ink } = stroke.pattern;
      const [tile, marks, reach] = [new Path2D(path), new Path2D(), Math.ceil(drawing.half / period)];
      for (let column = -reach; column <= reach; column++) {
        for (let row = -reach; row <= reach; row++) {
          marks.addPath(tile, { e: column * period, f: row * period });
        }
      }
      pen.save();
      pen.clip(outline, "evenodd");
      pen.fillStyle = ink;
      pen.fill(marks);
      pen.restore();
    }
    pen.strokeStyle = stroke.ink;
    pen.lineWidth = stroke.width;
    pen.stroke(outline);
  }
  return canvas;
}

/**
 * As designs/displays/gabor.py draws it, which a test holds it to.
 * @param {Grating} drawing
 * @param {number} size
 */
function grating({ frequency, orientation, phase, contrast, sd, gamma, mean }, size) {
  const { canvas, pen } = blank(size, size);
  const image = new ImageData(canvas.width, canvas.width);
  const places = Array.from({ length: canvas.width }, (_, at) => (at + 0.5) / canvas.width - 0.5);
  const fading = places.map((place) => Math.exp(-(place ** 2) / (2 * sd ** 2)));
  const tilt = (orientation * Math.PI) / 180;
  const [cos, sin] = [Math.cos(tilt), Math.sin(tilt)];
  const light = mean.map((level) => level ** gamma);
  const reach = light.map((each) => Math.min(each, 255 ** gamma - each));
  const isGrey = mean.every((level) => level === mean[0]);
  for (let row = 0, at = 0; row < canvas.width; row++) {
    for (let column = 0; column < canvas.width; column++, at += 4) {
      const across = places[column] * cos + places[row] * sin;
      const wave = Math.sin(2 * Math.PI * (frequency * across + phase));
      const swing = contrast * wave * fading[column] * fading[row];
      for (let channel = 0; channel < 3; channel++) {
        image.data[at + channel] =
          isGrey && channel
            ? image.data[at]
            : (light[channel] + reach[channel] * swing) ** (1 / gamma);
      }
      image.data[at + 3] = 255;
    }
  }
  pen.putImageData(image, 0, 0);
  return canvas;
}

/**
 * @param {Photo} drawing
 * @param {number} height
 */
async function photo(drawing, height) {
  const image = await decodedImage(drawing.address);
  const width = drawing.by_longer_side ? height : 1.25 * unit();
  const scale = Math.min(width / image.width, height / image.height);
  const { canvas, pen } = blank(scale * image.width, scale * image.height);
  pen.imageSmoothingQuality = "high";
  pen.drawImage(image, 0, 0, canvas.width, canvas.height);
  image.close();
  return canvas;
}

/**
 * @param {Lettering} drawing
 * @param {number} size
 */
function lettering(drawing, size) {
  const node = make("div", "stimulus fitted", wordsOf(drawing.paragraphs));
  setVariables(node, { across: `calc(${drawing.width} * var(--x))`, down: `${size}px` });
  // An upright screen adds height but no width, and letters grow with the area.
  const letters = drawing.letter_size * size * Math.sqrt(unit() / Math.min(innerHeight, 2 * unit()));
  node.style.fontSize = `calc(var(--fit, 1) * ${letters}px)`;
  return node;
}
