// A text part: folded if it is long, and formatted if the agent says that it is Markdown.

import { button, byId, element } from "./dom.js";
import { newId } from "./versions.js";

const LONGEST_MARKDOWN = Number(byId("scroller").dataset.longestMarkdown);
const BASE64_IN_A_URL = /(?<=;base64,)[A-Za-z0-9+/=]+/g;
const PAUSE_MS = 150;
const OWN_FOLD = { characters: 500, lines: 12 };
const ANSWER_FOLD = { characters: 4000, lines: 60 };

export class TextView {
  #text;
  #source;
  #formatted = element("div.markdown", { dir: "auto", hidden: true });
  #switch = button("Source", () => this.#showSource(this.#source.hidden));
  #controls = element("div.text-controls");
  #wantsSource = false;
  #toHtml;
  #isMarkdown;
  #isFormatting = false;

  /** Without `toHtml`, even Markdown is shown as it is. */
  constructor({ text, mediaType }, { toHtml, foldEarly }) {
    this.#text = new Text(text);
    this.#source = element("p.text", { dir: "auto" }, this.#text);
    this.node = element("div.prose", this.#source, this.#controls);
    this.#toHtml = toHtml;
    this.#isMarkdown = isMarkdown(mediaType);
    const { characters, lines } = foldEarly ? OWN_FOLD : ANSWER_FOLD;
    const shown = this.#isMarkdown ? withoutBase64(text).short : text;
    if (shown.length > characters || shown.split("\n").length > lines) this.#addFold();
    this.#format();
  }

  /** A text becomes Markdown as a whole once a model joins in, as it does in the stored task. */
  append({ text, mediaType }) {
    this.#text.appendData(text);
    this.#isMarkdown ||= isMarkdown(mediaType);
    this.#format();
  }

  #addFold() {
    const toggle = () => {
      const isFolded = this.node.classList.toggle("folded");
      const size = this.#text.length.toLocaleString("en");
      control.textContent = isFolded ? `Show all ${size} characters` : "Show less";
    };
    const control = button("", toggle);
    this.#controls.append(control);
    toggle();
  }

  /** While chunks come, it asks again after each pause, until it has caught up. */
  async #format() {
    if (!this.#toHtml || !this.#isMarkdown || this.#isFormatting) return;
    this.#isFormatting = true;
    let text;
    while (text !== this.#text.data) {
      text = this.#text.data;
      const { short, restore } = withoutBase64(text);
      // If the server will not format it, the source is still the whole answer.
      const html = short.length <= LONGEST_MARKDOWN && this.#toHtml(short).then(restore, () => "");
      this.#showHtml(await html);
      await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
    }
    this.#isFormatting = false;
  }

  #showHtml(html) {
    this.#switch.hidden = !html;
    if (html) {
      // The one place where a string becomes markup. markdown.py says what it can hold.
      this.#formatted.innerHTML = html;
      if (!this.#formatted.parentNode) {
        this.node.prepend(this.#formatted);
        this.#controls.append(this.#switch);
      }
    }
    this.#showSource(this.#wantsSource);
  }

  #showSource(isWanted) {
    this.#wantsSource = isWanted;
    this.#formatted.hidden = isWanted || this.#switch.hidden;
    this.#source.hidden = !this.#formatted.hidden;
    this.#switch.textContent = isWanted ? "Formatted" : "Source";
  }
}

const isMarkdown = (mediaType) => /^text\/markdown\b/i.test(mediaType);

/** A picture in a data: URL would put a short text over the limit, so a token stands in for it. */
function withoutBase64(text) {
  const token = newId();
  const held = [];
  const short = text.replace(BASE64_IN_A_URL, (base64) => `${token}${held.push(base64) - 1}`);
  const restore = (html) => html.replace(new RegExp(`${token}(\\d+)`, "g"), (_, at) => held[at]);
  return { short, restore };
}
