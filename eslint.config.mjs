import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    linterOptions: { reportUnusedDisableDirectives: "error" },
  },
  { files: ["**/docs.js"], languageOptions: { globals: { SwaggerUIBundle: "readonly" } } },
];
