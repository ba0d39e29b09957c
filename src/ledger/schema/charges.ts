import type { Syntax } from "./syntax.ts";

export function chargeTables({ key, clustered }: Syntax): string[] {
  return [
    `CREATE TABLE charges (
       meter ${key} NOT NULL, ordinal BIGINT NOT NULL, at BIGINT NOT NULL, action TEXT NOT NULL, amount TEXT NOT NULL,
       total TEXT NOT NULL, is_released INTEGER NOT NULL, PRIMARY KEY (meter, ordinal)) ${clustered}`,
    "CREATE INDEX charges_by_time ON charges (meter, at, ordinal)",
    "CREATE INDEX charges_released ON charges (meter, at, amount) WHERE is_released = 1",
  ];
}
