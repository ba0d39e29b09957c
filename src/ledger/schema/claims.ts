export function claimChanges(): string[] {
  return [
    // A process of format 1 checks the format only at its start. Each of its steps reads this column, and so now fails.
    "ALTER TABLE streams RENAME COLUMN name TO stream",
    "CREATE INDEX claims_by_tool ON claims (agent, tool, ordinal)",
    "ALTER TABLE claims ADD COLUMN sent_target TEXT",
    "CREATE INDEX claims_by_sent_target ON claims (agent, sent_target, action) WHERE sent_target IS NOT NULL",
  ];
}
