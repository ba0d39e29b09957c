export { gateAgent } from "./agent.ts";
