export { gateMiddleware } from "./middleware.ts";
export { type GatedAction, gateNode, type NodeOptions } from "./node.ts";
export { tokenCounter } from "./tokens.ts";
export { gateTools } from "./tools.ts";
