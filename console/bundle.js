// Bundles the libraries that each `app/vendor/NAME.d.ts` exports into `NAME.js`, and gathers their licences.
// The results are committed, so that building promptd needs no Node. With `--check`, it fails if they are stale.
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";

const root = import.meta.dirname;
const vendor = join(root, "app/vendor");
/** @param {...string} parts */
const read = (...parts) => readFileSync(join(...parts), "utf8");

/**
 * The Jinja package assumes that the text around its tags is HTML, and brings parsers for HTML, CSS and JavaScript.
 * @type {import("esbuild").Plugin}
 */
const proseForHtml = {
  name: "prose-for-html",
  setup(build) {
    build.onResolve({ filter: /^@codemirror\/lang-html$/ }, () => ({ path: "prose", namespace: "prose" }));
    build.onLoad({ filter: /^/, namespace: "prose" }, () => ({
      resolveDir: root,
      contents: `import { LanguageSupport, StreamLanguage } from "@codemirror/language";
        export const html = () => new LanguageSupport(StreamLanguage.define({ token: (it) => void it.skipToEnd() }));`,
    }));
  },
};

const files = new Map([["uplot.css", read(root, "node_modules/uplot/dist/uPlot.min.css")]]);
/** @type {Set<string>} */
const packages = new Set();
for (const entry of readdirSync(vendor).filter((name) => name.endsWith(".d.ts"))) {
  const { outputFiles, metafile } = await build({
    stdin: { contents: read(vendor, entry), resolveDir: root, loader: "ts" },
    absWorkingDir: root,
    bundle: true,
    format: "esm",
    target: "es2022",
    minify: true,
    legalComments: "none",
    metafile: true,
    write: false,
    plugins: [proseForHtml],
  });
  files.set(entry.replace(/d\.ts$/, "js"), outputFiles[0].text);
  for (const input of Object.keys(metafile.inputs)) {
    const name = input.match(/.*node_modules\/((?:@[^/]+\/)?[^/]+)/)?.[1];
    if (name) packages.add(name);
  }
}

const licences = [...packages].sort().map((name) => {
  const folder = join(root, "node_modules", name);
  const file = readdirSync(folder).find((it) => /^licen[cs]e/i.test(it));
  if (!file) throw new Error(`${name} has no licence file`);
  return `==== ${name} ${JSON.parse(read(folder, "package.json")).version} ====\n\n${read(folder, file).trim()}\n`;
});
files.set("licences.txt", licences.join("\n"));

for (const [name, text] of files) {
  if (!process.argv.includes("--check")) {
    writeFileSync(join(vendor, name), text);
  } else if (!existsSync(join(vendor, name)) || read(vendor, name) !== text) {
    console.error(`console/app/vendor/${name} is stale: run \`node console/bundle.js\``);
    process.exitCode = 1;
  }
}
