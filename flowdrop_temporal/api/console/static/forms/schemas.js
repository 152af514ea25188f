// Brings a JSON Schema into the plain shape from which one field is drawn.

import { isObject, keysOf } from "../json.js";

const MOST_REFERENCES = 50; // for one field, so that a schema cannot keep the page busy
const SHAPING = ["type", "enum", "const", "properties"];

const listOf = (value) => (Array.isArray(value) ? value : []);

export const hasMembers = (schema) => Object.keys(schema.properties ?? {}).length > 0;

/**
 * Follows `$ref`, merges `allOf`, and takes `null` out of the type. The result has `schema`,
 * `isNullable`, the `references` that were followed, the `name` of the definition that they led to,
 * and the schema's `alternatives` if it has several.
 */
export function plain(given, root) {
  const found = { references: [], isNullable: false };
  let schema = flattened(given, root, found);
  for (let options; (options = schema.oneOf ?? schema.anyOf); ) {
    const { oneOf, anyOf, ...shared } = schema;
    const others = listOf(options).filter((each) => each?.type !== "null");
    found.isNullable ||= others.length < listOf(options).length;
    if (others.length === 1) {
      schema = merged(flattened(others[0], root, found), shared);
      continue;
    }
    schema = shared;
    const { title, description, default: _, examples, ...inherited } = shared;
    const isShaped = (each) => isObject(each) && [...SHAPING, "$ref", "allOf", "oneOf", "anyOf"].some((key) => key in each);
    if (others.length && others.every(isShaped)) found.alternatives = others.map((each) => merged(inherited, each));
  }
  if (Array.isArray(schema.type)) {
    const types = schema.type.filter((type) => type !== "null");
    found.isNullable ||= types.length < schema.type.length;
    if (types.length > 1 && !schema.enum) found.alternatives ??= types.map((type) => ({ ...schema, type, title: undefined }));
    schema = { ...schema, type: types.length === 1 ? types[0] : undefined };
  }
  if (listOf(schema.enum).includes(null)) {
    schema = { ...schema, enum: schema.enum.filter((each) => each !== null) };
    found.isNullable = true;
  }
  return { ...found, schema };
}

function flattened(given, root, found) {
  if (!isObject(given)) return {};
  const { $ref, allOf, ...own } = given;
  const parts = listOf(allOf).map((each) => flattened(each, root, found));
  if (typeof $ref === "string" && found.references.length < MOST_REFERENCES) {
    found.references.push($ref);
    // A definition's title names its type. Two fields of that type need labels of their own.
    const { title, ...target } = flattened(lookUp($ref, root), root, found);
    found.name = title;
    parts.unshift(target);
  }
  return [...parts, own].reduce(merged);
}

function lookUp(reference, root) {
  if (!/^#(\/|$)/.test(reference)) return {};
  try {
    return keysOf(decodeURIComponent(reference)).reduce((at, key) => at[key], root);
  } catch {
    return {}; // the field is typed as JSON, and the server follows the reference
  }
}

function merged(base, over) {
  const schema = { ...base, ...over };
  if (base.required && over.required) schema.required = [...listOf(base.required), ...listOf(over.required)];
  if (base.properties && over.properties) {
    const both = ([name, each]) => [name, Object.hasOwn(base.properties, name) ? { allOf: [base.properties[name], each] } : each];
    schema.properties = { ...base.properties, ...Object.fromEntries(Object.entries(over.properties).map(both)) };
  }
  return schema;
}
