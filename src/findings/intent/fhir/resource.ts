import { isList, isObject, type Json, type JsonObject } from "../../../base/json.ts";

const RECORD = /(?:^|\/)([A-Z][A-Za-z]+)\/([A-Za-z\d.-]{1,64})(?:\/_history\/([A-Za-z\d.-]{1,64}))?\/?$/;

export interface FhirReference {
  readonly table: string;
  readonly id: string;
  readonly version?: string;
}

/** The record that a reference or a `Location` names. */
export function referenceIn(text: Json | undefined): FhirReference | undefined {
  const [, table, id, version] = typeof text === "string" ? (RECORD.exec(text.replace(/\?.*/s, "")) ?? []) : [];
  // An id of dots alone would be read as a step up the path.
  return table && id && !/^\.+$/.test(id) ? { table, id, version } : undefined;
}

export function textAt(value: Json | undefined, ...path: readonly string[]): string | undefined {
  const found = path.reduce((item, step) => (isObject(item) ? item[step] : undefined), value);
  return typeof found === "string" ? found : undefined;
}

export function objectsAt(value: Json | undefined, name: string): JsonObject[] {
  const found = isObject(value) ? value[name] : undefined;
  return isList(found) ? found.filter(isObject) : [];
}

/** A copy in which `change` replaces the text of every reference. */
export function withReferences(value: Json, change: (reference: string) => string): Json {
  if (isList(value)) return value.map((item) => withReferences(item, change));
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([name, child]) => [
      name,
      name === "reference" && typeof child === "string" ? change(child) : withReferences(child, change),
    ]),
  );
}

/**
 * A resource without what a server writes by itself: its version, its time and a generated narrative. References into
 * the same server are made relative, as many servers store them.
 */
export function contentOf(resource: JsonObject, base: string): JsonObject {
  const { meta, text, ...content } = resource;
  const labels = Object.entries(isObject(meta) ? meta : {}).filter(([name]) => name === "security" || name === "tag");
  const kept = {
    ...content,
    ...(labels.length > 0 && { meta: Object.fromEntries(labels) }),
    ...(text !== undefined && textAt(text, "status") !== "generated" && { text }),
  };
  const relative = (reference: string): string =>
    reference.startsWith(`${base}/`) ? reference.slice(base.length + 1) : reference;
  return withReferences(kept, relative) as JsonObject;
}
