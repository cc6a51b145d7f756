// A text part: folded if it is long, and formatted if it is an agent's Markdown.

import { button, byId, element } from "./dom.js";

const LONGEST_MARKDOWN = Number(byId("scroller").dataset.longestMarkdown);
// Text with none of these has no formatting, so the server need not be asked.
const MAY_BE_MARKDOWN = /[*_`#|>[~]|^ *([-+=]|\d+[.)])/m;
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
  #isFormatting = false;

  /** Without `toHtml`, or with a media type that is not Markdown, the text is shown as it is. */
  constructor({ text, mediaType }, { toHtml, foldEarly }) {
    this.#text = new Text(text);
    this.#source = element("p.text", { dir: "auto" }, this.#text);
    this.node = element("div.prose", this.#source, this.#controls);
    const { characters, lines } = foldEarly ? OWN_FOLD : ANSWER_FOLD;
    if (text.length > characters || text.split("\n").length > lines) this.#addFold();
    if (!mediaType || mediaType.startsWith("text/markdown")) this.#toHtml = toHtml;
    this.#format();
  }

  append(text) {
    this.#text.appendData(text);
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
    if (!this.#toHtml || this.#isFormatting) return;
    this.#isFormatting = true;
    let text;
    while (text !== this.#text.data) {
      text = this.#text.data;
      const isWorthAsking = text.length <= LONGEST_MARKDOWN && MAY_BE_MARKDOWN.test(text);
      // If the server cannot be asked, the source is still the whole answer.
      this.#showHtml(isWorthAsking ? await this.#toHtml(text).catch(() => null) : null);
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
