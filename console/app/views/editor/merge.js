// The three-way merge of unsaved work with another version: by field, by section name, and in a text by line.
import { diff3Merge } from "../../vendor/diff.js";
import { fromKey, isObject, stringify } from "./exact.js";

/** @typedef {{place: string, mine: unknown, theirs: unknown, lines: boolean}} Conflict Undefined is a removal. */
/** @typedef {(conflict: Conflict) => "mine" | "theirs" | "both"} Choose */

/** @type {(a: unknown, b: unknown) => boolean} */
const same = (a, b) => stringify(a) === stringify(b);

/**
 * A value as members that merge on their own, if it has such.
 * @param {any} value
 * @param {string} field
 * @returns {Map<string, unknown> | undefined}
 */
function members(value, field) {
  if (field === "system" && typeof value === "string") return members([{ name: "system", content: value }], field);
  if (isObject(value)) return new Map(Object.entries(value));
  if (!Array.isArray(value)) return undefined;
  const nameOf = (/** @type {any} */ item, /** @type {number} */ index) =>
    field === "messages" ? `${index + 1} (${item.role ?? item.placeholder})` : (item?.function ?? item)?.name;
  const named = new Map(value.map((item, index) => [nameOf(item, index), item]));
  return named.size === value.length && !named.has(undefined) ? named : undefined;
}

/**
 * The keys of `leading`, with each that only `other` has after the one that it follows there.
 * @param {string[]} leading
 * @param {string[]} other
 */
function interleave(leading, other) {
  const keys = [...leading];
  other.forEach((key, index) => keys.includes(key) || keys.splice(keys.indexOf(other[index - 1]) + 1, 0, key));
  return keys;
}

/**
 * @param {any} base
 * @param {any} mine
 * @param {any} theirs
 * @param {Choose} choose Called for each conflict, in a fixed order.
 * @param {string[]} path
 * @returns {any}
 */
export function merge(base, mine, theirs, choose, path = []) {
  if (same(mine, base) || same(mine, theirs)) return theirs;
  if (same(theirs, base)) return mine;
  const place =
    path.filter((part, index) => part !== "content" && (index || part !== "system")).join(" › ") || "system";
  const pick = (/** @type {any} */ a, /** @type {any} */ b, where = place) =>
    choose({ place: where, mine: a, theirs: b, lines: false }) === "mine" ? a : b;

  if ([base ?? "", mine, theirs].every((side) => typeof side === "string")) {
    const [a, o, b] = [mine, base ?? "", theirs].map((text) => /** @type {string} */ (text).split("\n"));
    const lines = diff3Merge(a, o, b).flatMap(({ ok, conflict }) => {
      if (!conflict) return ok;
      const choice = choose({ place, mine: conflict.a.join("\n"), theirs: conflict.b.join("\n"), lines: true });
      return [...(choice === "mine" ? [] : conflict.b), ...(choice === "theirs" ? [] : conflict.a)];
    });
    return lines.join("\n");
  }

  const field = path.length === 1 ? path[0] : "";
  const [own, other] = [members(mine, field), members(theirs, field)];
  const old = base === undefined ? new Map() : members(base, field);
  if (!old || !own || !other || isObject(mine) !== isObject(theirs)) return pick(mine, theirs);
  // Messages have no names, so they are matched only while each keeps its place.
  if (field === "messages" && ![own, other].every((side) => same([...side.keys()], [...old.keys()]))) {
    return pick(mine, theirs);
  }

  const shared = (/** @type {Map<string, unknown>} */ side) =>
    [...side.keys()].filter((key) => old.has(key) && own.has(key) && other.has(key));
  const [before, ownOrder, otherOrder] = [old, own, other].map(shared);
  const iMoved = !same(ownOrder, before);
  const clash = iMoved && !isObject(mine) && !same(otherOrder, before) && !same(ownOrder, otherOrder);
  const mineLeads = clash ? pick(ownOrder, otherOrder, `${place}, the order`) === ownOrder : iMoved;
  const [leading, following] = (mineLeads ? [own, other] : [other, own]).map((side) => [...side.keys()]);
  // Not in the order that was just chosen, which would renumber the conflicts below.
  const values = new Map(
    [...new Set([...other.keys(), ...own.keys()])].map((key) => [
      key,
      merge(old.get(key), own.get(key), other.get(key), choose, [...path, fromKey(key)]),
    ]),
  );
  const merged = interleave(leading, following)
    .map((key) => [key, values.get(key)])
    .filter(([, value]) => value !== undefined);
  return isObject(mine) ? Object.fromEntries(merged) : merged.map(([, value]) => value);
}
