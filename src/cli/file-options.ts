import { Option } from "commander";

export function encodingOption(): Option {
  return new Option("--encoding <name>", "the file's encoding, such as windows-1252 or utf-16le (default: utf-8)");
}

export function caseAttributeOption(): Option {
  const description = "in OpenTelemetry traces, the attribute that holds the case id (default: gen_ai.conversation.id)";
  return new Option("--case-attribute <name>", description);
}
