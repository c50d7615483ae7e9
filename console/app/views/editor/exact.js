// JSON that survives a round trip. JavaScript's own turns `1.0` into `1`, rounds large integers and sorts keys that
// look like integers, and each of these would change a version that nobody edited.

/** A noncharacter, put before a key to keep it in its place. */
const MARK = "\ufdd0";
/** The key of text that is not JSON yet. It is kept in the content, so that it too survives a reload. */
export const UNPARSED = "\ufdd1";

const raw = /** @type {{rawJSON?: (text: string) => unknown, isRawJSON?: (value: unknown) => boolean}} */ (JSON);

/** @param {string} name The key under which an object holds this name. */
export const toKey = (name) => (/^\d+$/.test(name) ? MARK + name : name);
/** @param {string} key */
export const fromKey = (key) => key.replace(/^\ufdd0(?=\d+$)/, "");

/**
 * @param {string} text
 * @returns {any}
 */
export function parse(text) {
  // A quote inside a string has a backslash before it, so this finds only keys.
  const marked = text.replace(/([{,]\s*")(\d+"\s*:)/g, `$1${MARK}$2`);
  return JSON.parse(marked, (_, value, /** @type {{source: string} | undefined} */ context = undefined) =>
    typeof value === "number" && context && raw.rawJSON && context.source !== String(value)
      ? raw.rawJSON(context.source)
      : value,
  );
}

/**
 * @param {unknown} value
 * @param {number} [indent]
 */
export const stringify = (value, indent) =>
  JSON.stringify(value, null, indent)?.replace(/"\ufdd0(\d+":)/g, '"$1') ?? "";

/**
 * @param {unknown} value
 * @returns {value is Record<string, any>}
 */
export const isObject = (value) =>
  typeof value === "object" && value !== null && !Array.isArray(value) && !raw.isRawJSON?.(value);

/** @param {any} value */
export const toNumber = (value) => Number(value?.rawJSON ?? value ?? 0);

/** @param {string} text From `stringify`. */
export const holdsUnparsed = (text) => text.includes(`"${UNPARSED}":`);
