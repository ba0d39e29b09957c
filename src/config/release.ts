import { readFileSync, statSync } from "node:fs";
import { relative, resolve, sep } from "node:path";
import { digest, sha256 } from "../base/digest.ts";
import { messageOf, ShadowgateError } from "../base/errors.ts";
import { checkId } from "../base/id.ts";
import { isObject, type Json, kindOf, toJson } from "../base/json.ts";
import type { ReleaseParts } from "../base/spec.ts";
import { amount } from "../base/text.ts";

/**
 * What makes one version of an agent: any JSON fields, and the contents of `files`.
 *
 * @example
 * const release: ReleaseInput = { model: "some-model", temperature: 0, files: ["prompt.md"] };
 */
export interface ReleaseInput {
  /** Paths relative to the config. */
  readonly files?: readonly string[];
  readonly [field: string]: unknown;
}

type Part = readonly [name: string, digest: string];

const FILE_BYTES = 64_000_000;
const FIELD_PARTS = 10_000;

/** Adds parts to a release. Where a name is already taken by other content, both count. */
export function extendRelease(parts: ReleaseParts, input: ReleaseInput, dir: string): ReleaseParts {
  if (!isObject(input)) {
    throw new ShadowgateError("invalid_input", `\`release\` must be an object, but is ${kindOf(input)}`, {
      help: "name each field, as in `{ prompt }`",
    });
  }
  const { files = [] }: ReleaseInput = input;
  if (!Array.isArray(files) || !files.every((file) => typeof file === "string")) {
    throw new ShadowgateError("invalid_input", "`release.files` must be a list of paths");
  }
  return addParts(parts, [...fieldParts(input), ...new Map(files.map((file) => filePart(file, dir)))]);
}

/** Adds parts whose digests are known. */
export function addParts(parts: ReleaseParts, added: readonly Part[]): ReleaseParts {
  const extended = new Map(Object.entries(parts));
  for (const [name, content] of added) {
    const taken = extended.get(name) ?? content;
    extended.set(name, taken === content ? content : digest([taken, content]));
  }
  return Object.fromEntries(extended);
}

export function releaseId(parts: ReleaseParts): string {
  return digest({ version: 1, parts });
}

/** The names of a release's parts are stored in the control stream, which every kill reads, so they must stay small. */
function fieldParts(fields: ReleaseInput): Part[] {
  const names = Object.keys(fields).filter((name) => name !== "files" && fields[name] !== undefined);
  checkCount(names.length);
  const values = names.sort().flatMap((name) => {
    checkId(name, "the name of a field of `release`");
    return valuesOf(name, toJson(fields[name], `release.${name}`));
  });
  checkCount(values.length);
  return values.map(([name, value]) => [name, contentDigest(value)]);
}

/** An object gives a part for each key, so that two releases can be told apart by name. */
function valuesOf(name: string, value: Json): [string, Json][] {
  const entries = isObject(value) ? Object.entries(value) : [];
  return entries.length === 0 ? [[name, value]] : entries.map(([key, child]) => [`${name}/${key}`, child]);
}

function checkCount(parts: number): void {
  if (parts <= FIELD_PARTS) return;
  throw new ShadowgateError("limit_exceeded", `\`release\` has more than ${amount(FIELD_PARTS)} fields and keys`, {
    help: "put a large object inside a list, where it counts as one",
  });
}

/** A prompt that code read from a file has the line ends of its checkout. */
function contentDigest(value: Json): string {
  return digest(typeof value === "string" ? value.replaceAll("\r\n", "\n") : value);
}

/** Neither the part's name nor its digest depends on where the project is checked out, or on which system. */
function filePart(file: string, dir: string): Part {
  const path = resolve(dir, file.replaceAll("\\", "/"));
  // Latin-1 maps bytes to characters one to one, so a file that is not text loses nothing.
  const content = readBytes(path, file)
    .toString("latin1")
    .replace(/^\xEF\xBB\xBF/, "")
    .replaceAll("\r\n", "\n");
  return [`files/${relative(dir, path).replaceAll(sep, "/")}`, sha256(Buffer.from(content, "latin1"))];
}

function readBytes(path: string, file: string): Buffer {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (!stats?.isFile()) throw new Error(`there is no file at ${path}`);
    if (stats.size > FILE_BYTES) throw new Error(`it is larger than ${FILE_BYTES} bytes`);
    return readFileSync(path);
  } catch (error) {
    throw new ShadowgateError("invalid_config", `the release file \`${file}\` cannot be read: ${messageOf(error)}`, {
      help: "name each file by its path from the config's folder",
      cause: error,
    });
  }
}
