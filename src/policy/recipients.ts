/** The longest address that a mail system must accept. */
const ADDRESS_LENGTH = 320;

/**
 * Whether every recipient is on the list. Letter case is ignored. `*` stands for part of one address, and never for an
 * `@` or a separator, so `*@example.com` does not let `a@evil.test,b@example.com` through.
 */
export function areListed(recipients: readonly string[], patterns: readonly string[]): boolean {
  const listed = patterns.map(toRegExp);
  const isListed = (address: string): boolean =>
    address.length <= ADDRESS_LENGTH && listed.some((pattern) => pattern.test(address));
  return recipients.length > 0 && recipients.every(isListed);
}

function toRegExp(pattern: string): RegExp {
  const literals = pattern.split(/\*+/).map((literal) => literal.replace(/[^\w]/g, "\\$&"));
  return new RegExp(`^${literals.join("[\\w.+'-]*")}$`, "i");
}
