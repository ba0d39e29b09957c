import { applyPatch, type Operation } from "rfc6902";
import { isList, isObject, type Json, type JsonObject } from "../../base/json.ts";
import { type Path, parsePath, valuesAt } from "../../base/path.ts";
import type { FhirContract } from "../contracts.ts";
import { type Expected, type Field, fieldValues, type Intent, type Reply, replyOf, unreadable } from "../facts.ts";
import { leavesOf, uncovered } from "../leaves.ts";
import { listed, uncheckedDoubts } from "../wording.ts";
import type { Interaction } from "./interactions.ts";
import { contentOf, objectsAt, type Reference, referenceIn, textAt, withReferences } from "./resource.ts";

/** What the server said, as far as it could be read. */
export interface Answer {
  readonly status?: number;
  readonly location?: string;
  readonly body?: Json;
}

export interface FhirFacts {
  readonly contracts: readonly FhirContract[];
  readonly base: string;
  /** What `baselineQueries` found before the write was forwarded: the one record of each, where there was one. */
  readonly baseline: ReadonlyMap<string, JsonObject>;
  /** Absent while the write is under way. */
  readonly answer?: Answer;
}

const SERVER_OWNED: readonly Path[] = [["resourceType"], ["id"]];
/** A reference that the server replaces: to another entry of the Bundle, or by a search. */
const PLACEHOLDER = /^(urn:|[A-Z][A-Za-z]+\?)/;

/** The reads and searches that must be made before the writes are forwarded, as paths under the server's base. */
export function baselineQueries(interactions: readonly Interaction[]): string[] {
  const queries = interactions.flatMap((one) => {
    const references = referencesIn(one.body).filter((text) => PLACEHOLDER.test(text) && !text.startsWith("urn:"));
    const needsRecord = one.method === "PATCH" || (one.method !== "POST" && one.steps.length === 1);
    return needsRecord ? [targetOf(one), ...references] : references;
  });
  return [...new Set(queries)].filter((query) => /^[A-Z][A-Za-z]+(\?|\/[A-Za-z\d][A-Za-z\d.-]*$)/.test(query));
}

function targetOf({ steps, criteria = "" }: Interaction): string {
  return steps.length === 1 ? `${steps[0]}?${criteria}` : steps.join("/");
}

function referencesIn(value: Json): string[] {
  return leavesOf(value).flatMap(({ path, value: text }) =>
    path.at(-1) === "reference" && typeof text === "string" ? text : [],
  );
}

/** What a request's writes should make of the server. It is asked again once the reply has named the records. */
export function fhirIntent(interactions: readonly Interaction[], facts: FhirFacts): Intent {
  const replies = objectsAt(facts.answer?.body, "entry");
  const results = interactions.map((one) => resultOf(one, facts.answer, replies));
  const names = new Map<string, string>();
  for (const [query, record] of facts.baseline)
    names.set(query, `${textAt(record, "resourceType")}/${textAt(record, "id")}`);
  for (const [at, { fullUrl, steps }] of interactions.entries()) {
    const named = referenceIn(steps.join("/")) ?? results[at]?.named;
    if (fullUrl && named) names.set(fullUrl, `${named.table}/${named.id}`);
  }
  const parts = interactions.map((one, at) => {
    const body = withReferences(one.body, (reference) => names.get(reference) ?? reference);
    return intentOf({ ...one, body }, results[at] ?? {}, facts);
  });
  return {
    expected: parts.flatMap(({ expected }) => expected),
    doubts: parts.flatMap(({ doubts }) => doubts),
    opaque: parts.some(({ opaque }) => opaque),
  };
}

interface Result {
  readonly named?: Reference;
  readonly reply?: Reply;
}

function resultOf({ entry, steps }: Interaction, answer: Answer | undefined, replies: readonly JsonObject[]): Result {
  const own = entry === undefined ? undefined : replies[entry];
  const [location, resource] =
    entry === undefined ? [answer?.location, answer?.body] : [textAt(own, "response", "location"), own?.resource];
  const id = textAt(resource, "id");
  const named = [referenceIn(location), id ? referenceIn(`${textAt(resource, "resourceType")}/${id}`) : undefined].find(
    (reference) => reference?.table === steps[0],
  );
  if (entry === undefined || replyOf(answer?.status) !== "accepted") return { named };
  // A batch succeeds as a whole even when every entry fails.
  return { named, reply: replyOf(Number.parseInt(textAt(own, "response", "status") ?? "", 10) || undefined) };
}

function intentOf(interaction: Interaction, { named, reply }: Result, facts: FhirFacts): Intent {
  const { method, steps, criteria, body } = interaction;
  const [table = "", given] = steps;
  const isPlain =
    given === undefined
      ? method === "POST" || criteria !== undefined
      : method !== "POST" && referenceIn(steps.join("/"));
  if (steps.length === 0 || steps.length > 2 || !isPlain || !["POST", "PUT", "PATCH", "DELETE"].includes(method)) {
    return unreadable("the request is not a create, update, patch or delete, or a Bundle of them");
  }
  const contract = facts.contracts.find(({ resource }) => resource === table);
  if (!contract) return unreadable(`no contract covers ${listed([table])}`);

  const before = facts.baseline.get(targetOf(interaction));
  // A server may ignore a search parameter, so a conditional update's record is trusted only if the reply agrees.
  const found = method === "PUT" && textAt(before, "id") !== named?.id ? undefined : textAt(before, "id");
  const id = given ?? found;
  const common = {
    table,
    id: id ?? named?.id,
    reply,
    typed: true,
    closed: contract.closed,
    keeps: false,
    free: [...SERVER_OWNED, ...contract.unchecked],
  };
  const byId: Field[] = id === undefined ? [] : [{ path: ["id"], values: [id] }];
  if (method === "DELETE" || method === "PATCH") {
    if (id === undefined) return unreadable("the criteria found no one record before the write; a search may lag");
    const expected: Expected = { ...common, change: "delete", key: byId, values: [] };
    if (method === "DELETE") return { expected: [expected], doubts: [], opaque: false };
    return patchIntent({ ...expected, change: "update", keeps: true }, body, before, contract, facts.base);
  }
  if (!isObject(body) || body.resourceType !== table) return unreadable(`the body is not a \`${table}\``);
  const sent = contentOf(body, facts.base);
  const [identity, fields] = [fieldsAt(sent, contract.identity), fieldsAt(sent, contract.fields)];
  // An identity that the body lacks would make every such record the same one.
  const isKeyed = id === undefined && identity.some(({ values }) => values.length > 0);
  const expected: Expected = {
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

function fieldsAt(resource: JsonObject, paths: readonly Path[]): Field[] {
  return paths.map((path) => ({ path, values: fieldValues(resource, path) }));
}

function searchFor(resource: JsonObject): string | undefined {
  const value = textAt(objectsAt(resource, "identifier")[0], "value");
  return value && `identifier=${encodeURIComponent(value.replace(/[\\$,|]/g, "\\$&"))}`;
}

/** A patch sends only the elements that it touches. The rest of the record must stay as it was. */
function patchIntent(
  expected: Expected,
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
  // An element that is removed has no value to be checked, so it stands here as null.
  const sent = Object.fromEntries(touched.map((name) => [name, content[name] ?? null]));
  return withDoubts({ ...expected, values: fieldsAt(content, paths) }, sent, contract);
}

function withDoubts(expected: Expected, sent: JsonObject, { identity, fields, unchecked }: FhirContract): Intent {
  const missed = uncovered(sent, [...SERVER_OWNED, ...identity, ...fields, ...unchecked]);
  const isOpen = ({ path }: Field): boolean => valuesAt(sent, path).some(hasPlaceholder);
  const open = [...expected.key, ...expected.values].filter(isOpen).map(({ path }) => path);
  const doubts = [
    ...[...identity, ...fields].flatMap((path) => hollowDoubt(sent, path) ?? []),
    ...uncheckedDoubts(missed),
    ...(open.length > 0
      ? [`${listed(open.map((path) => path.join(".")))} refers to a record that was never named`]
      : []),
  ];
  const key = expected.key.filter((field) => !isOpen(field));
  const values = expected.values.filter((field) => !isOpen(field));
  const free = [...(expected.free ?? []), ...open, ...missed.map(parsePath)];
  return { expected: [{ ...expected, key, values, free }], doubts, opaque: false };
}

/** Why a contract's path reaches nothing of what was sent: a list needs a `*`, and only a list can have one. */
function hollowDoubt(sent: JsonObject, path: Path): string | undefined {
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
