/** What a tool does to the world. Only a `read` runs in shadow. */
export type Effect = "read" | "write" | "handoff" | "contact";

export type Mode = "shadow" | "live";

export type Stage = "off" | "shadow" | "canary" | "live";

/** Who must do a case. Exactly one of them does. */
export type Handler = "people" | "agent";

export const OUTCOMES = ["match", "safer", "riskier", "different", "errored", "undecided"] as const;

/** A run against the decision on its case. */
export type Outcome = (typeof OUTCOMES)[number];

/** What the system of record says of a write. */
export type Finding = "CONFIRMED" | "REFUTED" | "UNCERTAIN";

/** Whether a `CONFIRMED` write has been read again. It is provisional unless this is `done` or `off`. */
export type Recheck = "pending" | "done" | "skipped" | "off";

export const RULINGS = ["agent_right", "person_right", "both_fine"] as const;

/** A reviewer's view of a run. On a live run, `person_right` means that a person would have done otherwise. */
export type Ruling = (typeof RULINGS)[number];

/** The source of a decision unless another is named. */
export const PEOPLE = "people";

/** The decision source whose decisions are what the live release did on each case. */
export const LIVE_SOURCE = "live";

export const ROLES = ["agent", "reviewer", "operator"] as const;

/** What the holder of a token may do through the server. No role can sign. */
export type Role = (typeof ROLES)[number];
