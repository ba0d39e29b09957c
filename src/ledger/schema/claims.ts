export function claimChanges(): string[] {
  return [];
}
