import fc from "fast-check";

fc.configureGlobal({ seed: 20_260_101 });

// A developer's own settings must not point a test at a real ledger or model.
for (const name of Object.keys(process.env)) if (name.startsWith("SHADOWGATE_")) delete process.env[name];

process.env.SHADOWGATE_REDACT_KEY = "an invented key, for the tests and nothing else";

// Nor may an agent framework send traces anywhere, from a test or from a process that it starts.
for (const name of Object.keys(process.env)) if (/^LANG(CHAIN|SMITH)_/.test(name)) delete process.env[name];
process.env.OPENAI_AGENTS_DISABLE_TRACING = "1";

// Tests reach only loopback, and Node would parse this bundle at the start of every process that they run.
delete process.env.NODE_EXTRA_CA_CERTS;
