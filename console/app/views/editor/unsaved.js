// Unsaved work, in the browser's storage. A tab keeps its own copy too, so that two tabs on one prompt lose nothing.
import { me } from "../../lib/data.js";
import { kept } from "../../lib/store.js";

/** @typedef {{name: string, scope?: string}} Target */

const prefix = () => `unsaved:${JSON.stringify(me.value.subject)}:`;
/** @param {Target} target */
const keyOf = ({ name, scope }) => prefix() + JSON.stringify({ name, scope });

export const unsaved = {
  /** @returns {Target[]} */
  list: () => kept.keys(prefix()).map((key) => JSON.parse(key)),

  /**
   * @param {Target} target
   * @returns {string | null}
   */
  get: (target) => kept.get(keyOf(target), "sessionStorage") ?? kept.get(keyOf(target)),

  /**
   * Says whether it would survive a reload.
   * @param {Target} target
   * @param {string | null} text
   */
  set(target, text) {
    const key = keyOf(target);
    const isOthers = text === null && kept.get(key) !== this.get(target);
    const inTab = kept.set(key, text, "sessionStorage");
    // An older copy in the tab would hide the newer one.
    if (!inTab) kept.set(key, null, "sessionStorage");
    return isOthers || kept.set(key, text) || inTab;
  },
};
