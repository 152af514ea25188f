// JSON in which an integer of any size keeps its digits, as a BigInt.

export const isSupported = "rawJSON" in JSON;

export function parse(text) {
  return JSON.parse(text, (_, value, context) => {
    const isRounded = typeof value === "number" && !Number.isSafeInteger(value);
    return isRounded && /^-?\d+$/.test(context.source) ? BigInt(context.source) : value;
  });
}

export function stringify(document, indent) {
  const exact = (_, value) => (typeof value === "bigint" ? JSON.rawJSON(`${value}`) : value);
  return JSON.stringify(document, exact, indent);
}

export const asText = (value) => (typeof value === "string" ? value : stringify(value));

export const isObject = (value) => Object(value) === value && !Array.isArray(value);
