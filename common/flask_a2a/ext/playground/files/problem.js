// Runs what the user asked for, and tells them if it fails.

import { byId } from "./dom.js";
import { Refusal, TokenRefusal } from "./http.js";

const problem = byId("problem");
/** The outages that the page is waiting out. */
const lasting = new Set();

export async function attempt(action) {
  hidePastProblem();
  try {
    await action();
  } catch (error) {
    showProblem(error);
  }
}

export function showProblem(error) {
  if (error.name === "AbortError") return; // The user has moved on.
  problem.textContent = inWords(error);
  problem.scrollIntoView({ block: "nearest" });
  if (error instanceof TokenRefusal) byId("token").focus({ preventScroll: true });
}

export async function showProblemUntil(isOver, error) {
  lasting.add(error);
  showProblem(error);
  try {
    await isOver;
  } finally {
    lasting.delete(error);
    if (problem.textContent === inWords(error)) hidePastProblem();
  }
}

function hidePastProblem() {
  const [outage] = lasting;
  problem.textContent = outage ? inWords(outage) : "";
}

export const inWords = (error) =>
  error instanceof Refusal
    ? error.message
    : `The call broke off (${error.message}). The agent may have stopped or restarted.`;
