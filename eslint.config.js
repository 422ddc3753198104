import js from "@eslint/js";
import globals from "globals";

// Browsers define these as globals, so `no-undef` would miss a local of the same name that was
// never declared.
const LIKE_LOCALS = ["close", "event", "find", "focus", "length", "name", "open", "status", "stop"];

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: { eqeqeq: "error", "no-restricted-globals": ["error", ...LIKE_LOCALS] },
  },
];
