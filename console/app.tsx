import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Caller, ServedStatus } from "../src/server/schemas/records.ts";
import { useApi } from "./api.ts";
import { useTitle } from "./events.ts";
import { Loaded, Notice } from "./parts/basics.tsx";
import { setToken, useToken } from "./session.ts";
import { Shell } from "./shell.tsx";

export function App(): VNode {
  const token = useToken();
  return token === null ? <SignIn /> : <SignedIn key={token} />;
}

function SignedIn(): VNode {
  const me = useApi<Caller>("v1/me");
  const { data, error } = useApi<{ agents: readonly ServedStatus[] }>("v1/agents");
  if (error?.code === "unauthenticated") return <SignIn problem="That token is unknown, or was revoked." />;
  if (error?.code === "forbidden")
    return <SignIn problem="That is an agent's token. Use a reviewer's or an operator's." />;
  const [first, ...others] = data?.agents ?? [];
  if (me.data && first) return <Shell caller={me.data} agents={[first, ...others]} error={error} />;
  if (data && !first) return <SignIn problem="That token is limited to an agent that this server does not have." />;
  return (
    <main class="door">
      <Loaded reading={{ error: error ?? me.error }}>{() => null}</Loaded>
      {error && (
        <p class="note">
          Trying again. To stop an agent meanwhile, run <code>shadowgate kill</code>.
        </p>
      )}
    </main>
  );
}

function SignIn({ problem }: { readonly problem?: string }): VNode {
  const [typed, setTyped] = useState("");
  useTitle("Sign in");

  function submit(event: Event): void {
    event.preventDefault();
    // People paste the whole link, or the token with a space or quotes around it.
    setToken(/sg_[\w-]+/.exec(typed)?.[0] ?? "unknown");
  }

  return (
    <main class="door">
      <form class="card" onSubmit={submit}>
        <img src="icon.svg" alt="" width={40} height={40} />
        <h1>Shadowgate</h1>
        {problem && <Notice tone="bad">{problem}</Notice>}
        <label>
          Token
          <input
            type="password"
            autocomplete="current-password"
            required
            autofocus
            value={typed}
            onInput={(event) => setTyped(event.currentTarget.value)}
          />
        </label>
        <button type="submit" class="primary">
          Sign in
        </button>
        <p class="note">
          Whoever runs the server can make you one: <code>shadowgate token create NAME --role reviewer</code>
        </p>
      </form>
    </main>
  );
}
