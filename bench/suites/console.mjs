export { benchConsole as default } from "../console.mjs";
