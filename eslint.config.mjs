// Names and types are tsc's to check. This adds what it does not see.

const errors = [
  "array-callback-return",
  "no-cond-assign",
  "no-console",
  "no-constant-binary-expression",
  "no-duplicate-imports",
  "no-empty",
  "no-eval",
  "no-fallthrough",
  "no-implied-eval",
  "no-new-func",
  "no-self-compare",
  "no-shadow",
  "no-unreachable",
  "no-unsafe-finally",
  "no-unused-vars",
  "no-useless-escape",
  "no-var",
  "prefer-const",
];
const parsesMarkup = [
  "innerHTML",
  "outerHTML",
  "insertAdjacentHTML",
  "setHTMLUnsafe",
  "createContextualFragment",
  "write",
];

export default [
  { ignores: ["target/", "src/web/assets/vendor/"] },
  {
    rules: {
      ...Object.fromEntries(errors.map((rule) => [rule, "error"])),
      eqeqeq: ["error", "always", { null: "ignore" }],
      "no-restricted-properties": [
        "error",
        ...parsesMarkup.map((property) => ({ property, message: "Device text must stay text." })),
      ],
    },
  },
];
