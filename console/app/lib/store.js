import { useLayoutEffect, useState } from "./html.js";

/**
 * A value that components follow.
 * @template T
 */
export class Store {
  /** @type {Set<(value: T) => void>} */
  #listeners = new Set();

  /** @param {T} value */
  constructor(value) {
    this.value = value;
  }

  /** @param {T} value */
  set(value) {
    this.value = value;
    for (const listener of [...this.#listeners]) listener(value);
  }

  /**
   * @param {(value: T) => void} listener
   * @returns {() => void} Ends the subscription.
   */
  subscribe(listener) {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  /** A hook: gives the value, and renders again when it changes. */
  use() {
    const [, setSeen] = useState(this.value);
    useLayoutEffect(() => {
      setSeen(this.value);
      return this.subscribe(setSeen);
    }, [this]);
    return this.value;
  }
}

/** JSON in the browser's storage, which may be full or switched off. */
export const kept = {
  /**
   * @param {string} key
   * @param {"localStorage" | "sessionStorage"} area
   * @returns {any}
   */
  get(key, area = "localStorage") {
    try {
      return JSON.parse(window[area].getItem(`promptd:${key}`) ?? "null");
    } catch {
      return null;
    }
  },

  /**
   * The rest of each key that starts with `prefix`.
   * @param {string} prefix
   */
  keys(prefix) {
    try {
      const start = `promptd:${prefix}`;
      return Object.keys(localStorage).flatMap((key) => (key.startsWith(start) ? [key.slice(start.length)] : []));
    } catch {
      return [];
    }
  },

  /**
   * Says whether it worked. Null removes the key.
   * @param {string} key
   * @param {unknown} value
   * @param {"localStorage" | "sessionStorage"} area
   */
  set(key, value, area = "localStorage") {
    try {
      if (value === null) window[area].removeItem(`promptd:${key}`);
      else window[area].setItem(`promptd:${key}`, JSON.stringify(value));
      return true;
    } catch {
      return false;
    }
  },
};
