import { applyPatch, type Operation } from "rfc6902";
import { isList, isObject, type Json, type JsonObject } from "../../../base/json.ts";
import { type Path, parsePath, valuesAt } from "../../../base/path.ts";
import { leavesOf, uncovered } from "../../compare/leaves.ts";
import { listed, uncheckedDoubts } from "../../wording/phrases.ts";
import type { FhirContract } from "../contracts.ts";
import {
  type Expectation,
  type ExpectedField,
  fieldValues,
  type Intent,
  type ReplyKind,
  replyOf,
  unreadable,
} from "../intent.ts";
import type { ServiceResponse } from "../request.ts";
import type { Interaction } from "./interactions.ts";
import { contentOf, type FhirReference, objectsAt, referenceIn, textAt, withReferences } from "./resource.ts";

export interface FhirContext {
  readonly contracts: readonly FhirContract[];
  readonly base: string;
  /** What `baselineQueries` found before the write was forwarded: the one record of each, where there was one. */
  readonly baseline: ReadonlyMap<string, JsonObject>;
  /** Absent while the write is under way. */
  readonly response?: ServiceResponse;
}

const SERVER_OWNED: readonly Path[] = [["resourceType"], ["id"]];
/** A reference that the server replaces: to another entry of the Bundle, or by a search. */
const PLACEHOLDER = /^(urn:|[A-Z][A-Za-z]+\?)/;

/** The reads and searches that must be made before the writes are forwarded, as paths under the server's base. */
export function baselineQueries(interactions: readonly Interaction[]): string[] {
  const queries = interactions.flatMap((one) => {
    const references = referencesIn(one.body).filter((text) => PLACEHOLDER.test(text) && !text.startsWith("urn:"));
    const needsRecord = one.method === "PATCH" || (one.method !== "POST" && one.segments.length === 1);
    return needsRecord ? [targetOf(one), ...references] : references;
  });
  return [...new Set(queries)].filter((query) => /^[A-Z][A-Za-z]+(\?|\/[A-Za-z\d][A-Za-z\d.-]*$)/.test(query));
}

function targetOf({ segments, criteria = "" }: Interaction): string {
  return segments.length === 1 ? `${segments[0]}?${criteria}` : segments.join("/");
}

function referencesIn(value: Json): string[] {
  return leavesOf(value).flatMap(({ path, value: text }) =>
    path.at(-1) === "reference" && typeof text === "string" ? text : [],
  );
}

/** What a request's writes should do on the server. It is called again with the response, which names new records. */
export function fhirIntent(interactions: readonly Interaction[], context: FhirContext): Intent {
  const replies = objectsAt(context.response?.body, "entry");
  const results = interactions.map((one) => resultOf(one, context.response, replies));
  const names = new Map<string, string>();
  for (const [query, record] of context.baseline)
    names.set(query, `${textAt(record, "resourceType")}/${textAt(record, "id")}`);
  for (const [at, { fullUrl, segments }] of interactions.entries()) {
    const named = referenceIn(segments.join("/")) ?? results[at]?.named;
    if (fullUrl && named) names.set(fullUrl, `${named.table}/${named.id}`);
  }
  const parts = interactions.map((one, at) => {
    const body = withReferences(one.body, (reference) => names.get(reference) ?? reference);
    return intentOf({ ...one, body }, results[at] ?? {}, context);
  });
  return {
    expected: parts.flatMap(({ expected }) => expected),
    doubts: parts.flatMap(({ doubts }) => doubts),
    mayChangeMore: parts.some(({ mayChangeMore }) => mayChangeMore),
  };
}

interface Result {
  readonly named?: FhirReference;
  readonly reply?: ReplyKind;
}

function resultOf(
  { entry, segments }: Interaction,
  response: ServiceResponse | undefined,
  replies: readonly JsonObject[],
): Result {
  const own = entry === undefined ? undefined : replies[entry];
  const [location, resource] =
    entry === undefined ? [response?.location, response?.body] : [textAt(own, "response", "location"), own?.resource];
  const id = textAt(resource, "id");
  const named = [referenceIn(location), id ? referenceIn(`${textAt(resource, "resourceType")}/${id}`) : undefined].find(
    (reference) => reference?.table === segments[0],
  );
  if (entry === undefined || replyOf(response?.status) !== "accepted") return { named };
  // A batch succeeds as a whole even when every entry fails.
  return { named, reply: replyOf(Number.parseInt(textAt(own, "response", "status") ?? "", 10) || undefined) };
}

function intentOf(interaction: Interaction, { named, reply }: Result, context: FhirContext): Intent {
  const { method, segments, criteria, body } = interaction;
  const [table = "", given] = segments;
  const isPlain =
    given === undefined
      ? method === "POST" || criteria !== undefined
      : method !== "POST" && referenceIn(segments.join("/"));
  if (
    segments.length === 0 ||
    segments.length > 2 ||
    !isPlain ||
    !["POST", "PUT", "PATCH", "DELETE"].includes(method)
  ) {
    return unreadable("the request is not a create, update, patch or delete, or a Bundle of them");
  }
  const contract = context.contracts.find(({ resource }) => resource === table);
  if (!contract) return unreadable(`no contract covers ${listed([table])}`);

  const before = context.baseline.get(targetOf(interaction));
  // A server may ignore a search parameter, so a conditional update's record is trusted only if the reply agrees.
  const found = method === "PUT" && textAt(before, "id") !== named?.id ? undefined : textAt(before, "id");
  const id = given ?? found;
  const common = {
    table,
    id: id ?? named?.id,
    reply,
    typed: true,
    closed: contract.closed,
    keepsOthers: false,
    freePaths: [...SERVER_OWNED, ...contract.unchecked],
  };
  const byId: ExpectedField[] = id === undefined ? [] : [{ path: ["id"], values: [id] }];
  if (method === "DELETE" || method === "PATCH") {
    if (id === undefined) return unreadable("the criteria found no one record before the write; a search may lag");
    const expected: Expectation = { ...common, change: "delete", key: byId, values: [] };
    if (method === "DELETE") return { expected: [expected], doubts: [], mayChangeMore: false };
    return patchIntent({ ...expected, change: "update", keepsOthers: true }, body, before, contract, context.base);
  }
  if (!isObject(body) || body.resourceType !== table) return unreadable(`the body is not a \`${table}\``);
  const sent = contentOf(body, context.base);
  const [identity, fields] = [fieldsAt(sent, contract.identity), fieldsAt(sent, contract.fields)];
  // An identity that the body lacks would make every such record the same one.
  const isKeyed = id === undefined && identity.some(({ values }) => values.length > 0);
  const expected: Expectation = {
    ...common,
    change: method === "POST" && criteria === undefined ? "insert" : "upsert",
    key: isKeyed ? identity : byId,
    values: isKeyed ? fields : [...identity, ...fields],
    search: id === undefined ? (criteria ?? searchFor(sent)) : undefined,
  };
  const intent = withDoubts(expected, sent, contract);
  const doubts = [...intent.doubts];
  if (method === "PUT" && id === undefined && !isKeyed) {
    doubts.push("nothing shows that the criteria meant this record; give the contract an `identity`");
  }
  if (method === "PUT" && body.id !== undefined && body.id !== (expected.id ?? body.id)) {
    doubts.push("the body's `id` names another record than the one that was written to");
  }
  return { ...intent, doubts };
}

function fieldsAt(resource: JsonObject, paths: readonly Path[]): ExpectedField[] {
  return paths.map((path) => ({ path, values: fieldValues(resource, path) }));
}

function searchFor(resource: JsonObject): string | undefined {
  const value = textAt(objectsAt(resource, "identifier")[0], "value");
  return value && `identifier=${encodeURIComponent(value.replace(/[\\$,|]/g, "\\$&"))}`;
}

/** A patch sends only the elements that it touches. The rest of the record must stay as it was. */
function patchIntent(
  expected: Expectation,
  patch: Json,
  before: JsonObject | undefined,
  contract: FhirContract,
  base: string,
): Intent {
  if (!isList(patch) || !patch.every((step) => textAt(step, "path") && textAt(step, "op"))) {
    return unreadable("only a JSON Patch can be checked");
  }
  const patched = structuredClone(before);
  if (
    !patched ||
    applyPatch(patched, structuredClone(patch) as unknown as Operation[]).some((error) => error !== null)
  ) {
    return unreadable("the patch does not apply to the record as it was before the write");
  }
  const pointers = patch.flatMap((step) => {
    const op = textAt(step, "op");
    return op === "test" ? [] : [textAt(step, "path"), op === "move" ? textAt(step, "from") : undefined];
  });
  const touched = pointers.flatMap((pointer) => pointer?.split("/")[1] ?? []);
  const content = contentOf(patched, base);
  const paths = [...contract.identity, ...contract.fields].filter(([name = ""]) => touched.includes(name));
  // A removed element has no value, so it is listed as null to count as sent.
  const sent = Object.fromEntries(touched.map((name) => [name, content[name] ?? null]));
  return withDoubts({ ...expected, values: fieldsAt(content, paths) }, sent, contract);
}

function withDoubts(expected: Expectation, sent: JsonObject, { identity, fields, unchecked }: FhirContract): Intent {
  const missed = uncovered(sent, [...SERVER_OWNED, ...identity, ...fields, ...unchecked]);
  const isUnresolved = ({ path }: ExpectedField): boolean => valuesAt(sent, path).some(hasPlaceholder);
  const unresolved = [...expected.key, ...expected.values].filter(isUnresolved).map(({ path }) => path);
  const doubts = [
    ...[...identity, ...fields].flatMap((path) => emptyPathDoubt(sent, path) ?? []),
    ...uncheckedDoubts(missed),
    ...(unresolved.length > 0
      ? [`${listed(unresolved.map((path) => path.join(".")))} refers to a record that was never named`]
      : []),
  ];
  const key = expected.key.filter((field) => !isUnresolved(field));
  const values = expected.values.filter((field) => !isUnresolved(field));
  const freePaths = [...(expected.freePaths ?? []), ...unresolved, ...missed.map(parsePath)];
  return { expected: [{ ...expected, key, values, freePaths }], doubts, mayChangeMore: false };
}

/** Why a contract's path reaches nothing of what was sent: a list needs a `*`, and only a list can have one. */
function emptyPathDoubt(sent: JsonObject, path: Path): string | undefined {
  for (const [at, step] of path.entries()) {
    const parents = valuesAt(sent, path.slice(0, at));
    if (step === "*" && parents.some(isObject)) {
      return `the contract's path ${listed([path.join(".")])} compares nothing, because \`*\` is only for a list's items`;
    }
    if (!/^(\d+|\*)$/.test(step) && parents.some(isList)) {
      const meant = path.toSpliced(at, 0, "*").join(".");
      return `a path of the contract steps over a list and compares nothing; write ${listed([meant])}`;
    }
  }
  return undefined;
}

function hasPlaceholder(value: Json): boolean {
  const texts =
    typeof value === "string"
      ? [value].filter((text) => /^(urn:uuid:|[A-Z][A-Za-z]+\?\w+=)/.test(text))
      : referencesIn(value);
  return texts.some((text) => PLACEHOLDER.test(text));
}
