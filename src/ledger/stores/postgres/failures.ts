import pg from "pg";

/** A failure that trying again cannot mend. */
export class LastingError extends Error {}

const TOO_MANY_CONNECTIONS = "53300";
/** Poolers have no code of their own for it. */
const POOLER_IS_FULL = /no more connections allowed|max(imum)? client/i;
/** A login that is refused, a database or schema that is missing, or a right that the role lacks. */
const LASTING_STATE = /^(28|3D|3F|42)/;
/** Node's codes for a certificate that it does not accept. */
const BAD_CERTIFICATE = /CERT|^UNABLE_TO_/;
const NO_TLS = "The server does not support SSL connections";

/** Whether the server, the role or a pooler has no connection to spare. */
export function isFull(error: unknown): boolean {
  return (
    error instanceof pg.DatabaseError && (error.code === TOO_MANY_CONNECTIONS || POOLER_IS_FULL.test(error.message))
  );
}

export function lacksTls(error: unknown): boolean {
  return error instanceof Error && error.message === NO_TLS;
}

export function mayPass(error: unknown): boolean {
  if (error instanceof pg.DatabaseError) return !LASTING_STATE.test(error.code ?? "");
  return !(error instanceof LastingError || lacksTls(error) || BAD_CERTIFICATE.test(codeOf(error)));
}

export function codeOf(error: unknown): string {
  return error instanceof Error && "code" in error ? String(error.code) : "";
}
