export { gateModel } from "./model.ts";
export { gateTools } from "./tools.ts";
