import type { VNode } from "preact";
import { Heading } from "../parts/basics.tsx";
import { RunCard } from "../parts/run-card.tsx";
import type { PageProps } from "./page.ts";

export function RunPage({ status, query: { id = "" } }: PageProps): VNode {
  return (
    <>
      <Heading title="Run" />
      <RunCard key={id} agent={status.agent} id={id} />
    </>
  );
}
