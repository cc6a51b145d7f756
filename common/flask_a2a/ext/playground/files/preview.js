// A picture or a sound, in the page.

import { button, element } from "./dom.js";

export const bytesOf = (raw) => Uint8Array.from(atob(raw), (each) => each.charCodeAt(0));

/** In an img element, even an SVG runs no script and fetches nothing. */
export function preview(raw, type, name) {
  const [, kind] = type.match(/^(image|audio)\/[\w.+-]+$/) ?? [];
  if (!kind) return undefined;
  const src = `data:${type};base64,${raw}`;
  const node =
    kind === "image"
      ? element("img", { src, alt: name })
      : element("audio", { src, controls: true, ariaLabel: name });
  // A host app's policy may forbid data: URLs. The bytes can still be decoded without one.
  const decode = kind === "image" ? canvas : playButton;
  node.onerror = () =>
    decode(bytesOf(raw), name).then(
      (other) => node.replaceWith(other),
      () => node.remove(),
    );
  return node;
}

async function canvas(bytes, name) {
  const bitmap = await createImageBitmap(new Blob([bytes]));
  const { width, height } = bitmap;
  const node = element("canvas", { width, height, role: "img", ariaLabel: name });
  node.getContext("2d").drawImage(bitmap, 0, 0);
  return node;
}

async function playButton(bytes) {
  const decoder = new OfflineAudioContext({ length: 1, sampleRate: 48_000 });
  const buffer = await decoder.decodeAudioData(bytes.buffer);
  let playing;
  const stop = () => {
    playing?.close();
    playing = undefined;
    control.textContent = "Play";
  };
  const play = () => {
    playing = new AudioContext();
    const source = Object.assign(playing.createBufferSource(), { buffer, onended: stop });
    source.connect(playing.destination);
    source.start();
    control.textContent = "Stop";
  };
  const control = button("Play", () => (playing ? stop() : play()));
  return control;
}
