// JSON in which an integer of any size keeps its digits, as a BigInt. Not every browser has
// `JSON.rawJSON`, so such an integer passes `JSON` as a string that begins with a random mark.

const MARK = `integer-${crypto.getRandomValues(new Uint32Array(4)).join("-")}:`;
const MARKED = new RegExp(`"${MARK}(-?\\d+)"`, "g");
const ESCAPE_QUOTE_OR_NUMBER = /\\.|"|-?\d[\d.eE+-]*/g;

export function parse(text) {
  const rounded = JSON.parse(text);
  if (!/\d{16}/.test(text)) return rounded;
  let isInString = false;
  const marked = text.replace(ESCAPE_QUOTE_OR_NUMBER, (found) => {
    if (found === '"') isInString = !isInString;
    const isBig = !isInString && /^-?\d+$/.test(found) && !Number.isSafeInteger(Number(found));
    return isBig ? `"${MARK}${found}"` : found;
  });
  return JSON.parse(marked, (_, value) =>
    typeof value === "string" && value.startsWith(MARK) ? BigInt(value.slice(MARK.length)) : value,
  );
}

export function stringify(document, indent) {
  const marking = (_, value) => (typeof value === "bigint" ? `${MARK}${value}` : value);
  return JSON.stringify(document, marking, indent)?.replace(MARKED, "$1");
}

/** The keys that a JSON Pointer names. */
export const keysOf = (pointer) =>
  pointer.split("/").slice(1).map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));

export const same = (left, right) => stringify(left) === stringify(right);

export const asText = (value) => (typeof value === "string" ? value : stringify(value));

export const isObject = (value) => Object(value) === value && !Array.isArray(value);
