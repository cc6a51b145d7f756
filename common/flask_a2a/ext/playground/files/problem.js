// Runs what the user asked for, and tells them if it fails.

import { byId } from "./dom.js";
import { Refusal, TokenRefusal } from "./http.js";

const problem = byId("problem");

export async function attempt(action) {
  problem.textContent = "";
  try {
    await action();
  } catch (error) {
    showProblem(error);
  }
}

/** Returns how to hide it again, unless another has taken its place by then. */
export function showProblem(error) {
  if (error.name === "AbortError") return undefined; // The user has moved on.
  const words = (problem.textContent = inWords(error));
  problem.scrollIntoView({ block: "nearest" });
  if (error instanceof TokenRefusal) byId("token").focus({ preventScroll: true });
  return () => {
    if (problem.textContent === words) problem.textContent = "";
  };
}

export const inWords = (error) =>
  error instanceof Refusal
    ? error.message
    : `The call broke off (${error.message}). The agent may have stopped or restarted.`;
