// The limits that a field shows, and their check before anything is sent. The server checks again.

import { h, uniqueId } from "../dom.js";
import { asText } from "../json.js";

const isNumber = (value) => ["number", "bigint"].includes(typeof value);
const isText = (value) => typeof value === "string";
const count = (n, noun) => `${n} ${noun}${n == 1 ? "" : "s"}`;

// For each keyword: the values that it is about, its verb, its words, and whether a value keeps it.
const LIMITS = {
  minimum: [isNumber, "be", (n) => `at least ${n}`, (value, n) => value >= n],
  exclusiveMinimum: [isNumber, "be", (n) => `more than ${n}`, (value, n) => value > n],
  maximum: [isNumber, "be", (n) => `at most ${n}`, (value, n) => value <= n],
  exclusiveMaximum: [isNumber, "be", (n) => `less than ${n}`, (value, n) => value < n],
  multipleOf: [isNumber, "be", (n) => `a multiple of ${n}`, () => true], // rounding is the server's to judge
  minLength: [isText, "have", (n) => `at least ${count(n, "character")}`, (text, n) => [...text].length >= n],
  maxLength: [isText, "have", (n) => `at most ${count(n, "character")}`, (text, n) => [...text].length <= n],
  minItems: [Array.isArray, "have", (n) => `at least ${count(n, "item")}`, (list, n) => list.length >= n],
  maxItems: [Array.isArray, "have", (n) => `at most ${count(n, "item")}`, (list, n) => list.length <= n],
  pattern: [isText, "match", (pattern) => `the pattern ${pattern}`, mayMatch],
};
const EXAMPLES = { "date-time": "2031-01-31T12:00:00Z", time: "12:00:00Z" };

/** The server's patterns are Python's, so it judges whatever a browser might read in another way. */
function mayMatch(text, pattern) {
  if (/[^ -~]/.test(text)) return true;
  try {
    return new RegExp(pattern, "u").test(text);
  } catch {
    return true;
  }
}

const limitsOf = (schema) => Object.entries(LIMITS).filter(([keyword]) => keyword in schema);

/** The first limit that `value` breaks, in words that follow the field's label. */
export function brokenLimit(schema, value) {
  for (const [keyword, [isAbout, verb, words, keeps]] of limitsOf(schema)) {
    if (isAbout(value) && !keeps(value, schema[keyword])) return `must ${verb} ${words(asText(schema[keyword]))}`;
  }
}

export function hint({ schema, note }) {
  const example = Array.isArray(schema.examples) ? schema.examples[0] : EXAMPLES[schema.format];
  const shown = ([keyword, [, verb, words]]) => {
    const text = words(asText(schema[keyword]));
    return verb === "match" ? `Must match ${text}` : `${text[0].toUpperCase()}${text.slice(1)}.`;
  };
  const parts = [
    schema.description && asText(schema.description),
    note,
    ...limitsOf(schema).map(shown),
    example !== undefined && `For example: ${asText(example)}`,
  ].filter(Boolean);
  return parts.length > 0 && h("small", { id: uniqueId() }, parts.join(" "));
}
