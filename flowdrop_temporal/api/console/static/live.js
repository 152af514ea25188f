// Keeps a page current. A hidden tab asks for nothing, and gives its connection back.

import { request } from "./api.js";
import { parse } from "./json.js";

const LEAST_REST = 200;
const RECONNECT = 2000;

const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

async function untilVisible(signal) {
  while (document.hidden) {
    await new Promise((resolve) => {
      document.addEventListener("visibilitychange", resolve, { once: true, signal });
    });
  }
}

/**
 * Calls `refresh` now, and again after the number of seconds that it returns, if any. Returns a
 * function that asks for a call sooner. Calls never overlap, and a slow one delays the next.
 */
export function poll(refresh, signal) {
  let wake;
  (async () => {
    while (!signal.aborted) {
      const woken = new Promise((resolve) => (wake = resolve));
      const began = performance.now();
      const seconds = await refresh();
      const rest = sleep(Math.max(LEAST_REST, performance.now() - began));
      await Promise.all([rest, Promise.race(seconds ? [woken, sleep(seconds * 1000)] : [woken])]);
      await untilVisible(signal);
    }
  })();
  return () => wake();
}

/** Reads a run's server-sent events to the last. `EventSource` could not send the token. */
export async function follow(address, receive, signal) {
  let after = 0;
  while (!signal.aborted) {
    await untilVisible(signal);
    const connection = new AbortController();
    const either = AbortSignal.any([signal, connection.signal]);
    document.addEventListener("visibilitychange", () => connection.abort(), { signal: either });
    try {
      const headers = { Accept: "text/event-stream" };
      const response = await request(`${address}?after=${after}`, { headers, signal: either });
      if (response.status === 204) return;
      for await (const event of eventsOf(response)) {
        after = event.seq ?? after; // a piece of a model's text has no number
        receive(event);
        if (event.type === "run.completed") return;
      }
    } catch (error) {
      if (error.status < 500) return; // asking again would not help; the page's own reads say why
    } finally {
      connection.abort();
    }
    await sleep(RECONNECT);
  }
}

async function* eventsOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read()).done; ) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    for (const line of lines) if (line.startsWith("data:")) yield parse(line.slice("data:".length));
  }
}
