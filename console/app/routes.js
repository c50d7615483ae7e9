// Every view. Its module's default export is a component that takes the address's `query`.

/**
 * @typedef {object} View
 * @property {string} title
 * @property {string} [icon] It is in the navigation if it has one.
 * @property {string} [under] The view that the navigation marks instead.
 * @property {() => Promise<{default: import("preact").ComponentType<any>}>} load
 */

/** Its largest library would otherwise be the last file that the browser learns of. */
const loadEditor = async () => (await Promise.all([import("./views/editor.js"), import("./vendor/codemirror.js")]))[0];

/** @type {Map<string, View>} */
export const VIEWS = new Map(
  Object.entries({
    "": { title: "Library", icon: "library", load: () => import("./views/library.js") },
    prompt: { title: "Editor", under: "", load: loadEditor },
    releases: { title: "Releases", icon: "releases", load: () => import("./views/releases.js") },
    layers: { title: "Layers", icon: "layers", load: () => import("./views/layers.js") },
    audit: { title: "Audit", icon: "clock", load: () => import("./views/audit.js") },
    operations: { title: "Operations", icon: "pulse", load: () => import("./views/operations.js") },
  }),
);
