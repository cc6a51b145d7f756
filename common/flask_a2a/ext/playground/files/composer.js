// The form in which a message is written: its text, its JSON data and its files.

import { button, byId, element, submitOnEnter } from "./dom.js";
import { Refusal } from "./http.js";
import { parse } from "./json.js";

const [form, text, data, picker] = ["composer", "text", "data", "file-picker"].map(byId);
let files = [];

text.onkeydown = submitOnEnter;
byId("attach").onclick = () => picker.click();
picker.onchange = () => {
  attach(picker.files);
  picker.value = "";
};
byId("add-data").onclick = () => {
  showData(data.hidden);
  data.focus();
};

document.ondragover = (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  form.classList.add("dropping");
};
document.ondragleave = () => form.classList.remove("dropping");
document.ondrop = (event) => {
  form.classList.remove("dropping");
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  attach(event.dataTransfer.files);
};
document.onpaste = (event) => {
  const { files: pasted, types } = event.clipboardData;
  // A spreadsheet or a word processor puts a picture of the copied text beside the text itself.
  const isRichText = types.includes("text/plain") && types.includes("text/html");
  if (!pasted.length || isRichText) return;
  event.preventDefault();
  attach(pasted);
};

export const clearDraft = () => fill({ text: "", data: "", files: [] });

/** Sends a skill's fields, with any files that are attached. The text box is left as it is. */
export async function submitFields(fields, skillId, send) {
  const attached = files;
  setFiles([]);
  try {
    const parts = await partsOf({ text: "", data: JSON.stringify(fields), files: attached });
    await send({ parts, skillId });
  } catch (error) {
    if (!error.wasAccepted) setFiles([...attached, ...files]);
    throw error;
  }
}

/** Empties the form and hands its message to `send`. If that is not accepted, it is put back. */
export async function submit(send) {
  const written = { text: text.value, data: data.hidden ? "" : data.value, files };
  clearDraft();
  try {
    await send({ parts: await partsOf(written), skillId: byId("skill").value });
  } catch (error) {
    if (!error.wasAccepted) {
      const typedSince = text.value && `\n${text.value}`;
      fill({
        text: written.text + typedSince,
        data: data.value || written.data,
        files: [...written.files, ...files],
      });
    }
    throw error;
  }
}

function fill(content) {
  text.value = content.text;
  data.value = content.data;
  showData(Boolean(content.data));
  setFiles(content.files);
}

function showData(isShown) {
  data.hidden = !isShown;
  byId("add-data").ariaExpanded = isShown;
  byId("add-data").textContent = isShown ? "Leave out JSON" : "Add JSON";
}

function attach(more) {
  setFiles([...files, ...more]);
  byId("files").scrollIntoView({ block: "nearest" });
}

function setFiles(chosen) {
  files = chosen;
  const chip = (file) => {
    const remove = button("×", () => setFiles(files.filter((other) => other !== file)));
    remove.title = remove.ariaLabel = "Remove this file";
    return element("li", file.name, remove);
  };
  byId("files").replaceChildren(...files.map(chip));
}

async function partsOf({ text, data, files }) {
  const { maxBytes } = form.dataset;
  if (files.reduce((sum, file) => sum + file.size, 0) * (4 / 3) > maxBytes) {
    throw new Refusal(
      `In base64 the files are over the limit of ${maxBytes} bytes (A2A_MAX_BODY_BYTES).`,
    );
  }
  const parts = [
    ...(text.trim() ? [{ text }] : []),
    ...(data.trim() ? [dataPart(data)] : []),
    ...(await Promise.all(files.map(filePart))),
  ];
  if (!parts.length) throw new Refusal("Write something first, or attach a file or JSON.");
  return parts;
}

function dataPart(json) {
  try {
    return { data: parse(json.trim()) };
  } catch (error) {
    throw new Refusal(`The JSON data is not valid: ${error.message}`);
  }
}

function filePart(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onerror = () => reject(new Refusal(`${file.name} cannot be read. Attach it again.`));
    reader.onload = () => {
      const raw = reader.result.split(",")[1] ?? "";
      // Where the browser knows no type, the agent goes by the name.
      resolve({ raw, filename: file.name, mediaType: file.type || undefined });
    };
    reader.readAsDataURL(file);
  });
}
