// The conversation's pane. Its CSS keeps it at its end as it grows, and it counts from there.

import { byId } from "./dom.js";

const scroller = byId("scroller");
const topOf = (node) => node.getBoundingClientRect().top;

export const scrollToEnd = () => (scroller.scrollTop = 0);

/** In a small window the page itself scrolls. This brings the pane and its box into view. */
export const revealPane = () => scroller.parentElement.scrollIntoView({ block: "nearest" });

/** Scrolls back, if need be, until a node's start is in the pane. The page itself stays put. */
export const scrollToStartOf = (node) => scrollBackTo(node, topOf(scroller));

function scrollBackTo(node, top) {
  scroller.scrollBy(0, Math.min(topOf(node) - top, 0));
}

// A fold that opens would otherwise grow upwards, and take its first line out of view.
scroller.addEventListener("click", holdInPlace, { capture: true });

function holdInPlace({ target }) {
  const fold = target.closest("summary, .text-controls")?.parentElement;
  if (!fold) return;
  const top = topOf(fold);
  requestAnimationFrame(() => setTimeout(() => scrollBackTo(fold, top)));
}
