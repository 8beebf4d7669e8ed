// Asking the service.

import { encode } from "./address.js";

const PATIENCE = 15_000;

export class Failure extends Error {
  /** @param {string} message @param {number} status 0 if there was no answer. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** Relative, for a reverse proxy's sub-path. @param {string} route @param {Query} query */
export const url = (route, query) => `api/${route}${encode(query)}`;

/**
 * @template {keyof Routes} R
 * @param {R} route @param {Query} query @param {AbortSignal} [signal] @returns {Promise<Routes[R]>}
 */
export const get = (route, query, signal) => ask(url(route, query), {}, signal);

/** @param {string} config @returns {Promise<Trial>} */
export const tryConfig = (config) =>
  ask(url("workbench", {}), {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ config }),
  });

/** @param {string} path @param {RequestInit} options @param {AbortSignal} [signal] */
async function ask(path, options, signal) {
  // By hand, since older phones lack `AbortSignal.any`.
  const control = new AbortController();
  const timer = setTimeout(() => control.abort(), PATIENCE);
  signal?.addEventListener("abort", () => control.abort());
  let response, body;
  try {
    // `fetch` refuses a base that has a password in it, as a bookmark's may.
    const target = new URL(path, location.origin + location.pathname);
    response = await fetch(target, { ...options, cache: "no-store", signal: control.signal });
    body = await response.json().catch(() => null);
  } catch {
    // The browser does not say why.
  } finally {
    clearTimeout(timer);
  }
  signal?.throwIfAborted();
  if (response?.ok && body) return body;
  // The last two are a proxy's words for silence.
  if (!response || response.ok || [502, 504].includes(response.status)) {
    throw new Failure("The service does not answer.", 0);
  }
  throw new Failure(`The service says: ${body?.error ?? `HTTP ${response.status}`}.`, response.status);
}
