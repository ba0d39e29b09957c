import fc from "fast-check";

fc.configureGlobal({ seed: 20_260_101 });

// A developer's own settings must not point a test at a real ledger or model.
for (const name of Object.keys(process.env)) if (name.startsWith("SHADOWGATE_")) delete process.env[name];
