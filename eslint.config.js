import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["target", ".tools", "**/node_modules", "console/app/vendor"] },
  js.configs.recommended,
  { ignores: ["console/app/**"], languageOptions: { globals: globals.node } },
  { files: ["console/app/**/*.js"], languageOptions: { globals: globals.browser } },
];
