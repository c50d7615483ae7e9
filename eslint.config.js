import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["target", ".tools", "**/node_modules"] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
];
