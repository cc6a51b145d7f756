// Waits out an outage. It is only for requests that are safe to repeat, so never for a message.

import { CARD_URL, isOutage } from "./http.js";
import { showProblemUntil } from "./problem.js";

const PAUSE_MS = 1500;

/** Gives the action's result. While the agent is away, the page says so. */
export async function retry(action, signal) {
  while (true) {
    try {
      return await action();
    } catch (error) {
      if (!isOutage(error)) throw error;
      await showProblemUntil(untilReachable(signal), error);
    }
  }
}

/** It asks for the card, so that the wire view does not fill up with failed calls. */
async function untilReachable(signal) {
  let response;
  while (!response?.ok) {
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
    response = await fetch(CARD_URL, { cache: "no-store", signal }).catch(() => undefined);
    signal?.throwIfAborted();
  }
}
