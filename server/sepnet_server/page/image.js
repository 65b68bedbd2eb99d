// A chosen image as a data URL.

import { element } from "./dom.js";

// A record is sent once for each ray, so a large photo is shrunk first.
const MAX_BYTES = 300_000;
const MAX_SIDE = 512;

const dataUrl = (file) =>
  new Promise((resolve) => {
    const reader = new FileReader();
    reader.onloadend = () => resolve(reader.result ?? "");
    reader.readAsDataURL(file);
  });

async function shrunk(file) {
  const whole = await createImageBitmap(file);
  const scale = Math.min(1, MAX_SIDE / Math.max(whole.width, whole.height));
  const [width, height] = [whole.width, whole.height].map((side) => Math.ceil(side * scale));
  const canvas = element("canvas", { width, height });
  Object.assign(canvas.getContext("2d"), { imageSmoothingQuality: "high" }).drawImage(whole, 0, 0, width, height);
  return canvas.toDataURL();
}

// The server says what is wrong with a file that the browser cannot read.
export const readImage = (file) => (file.size > MAX_BYTES ? shrunk(file).catch(() => dataUrl(file.slice(0, MAX_BYTES))) : dataUrl(file));
