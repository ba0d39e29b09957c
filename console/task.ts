import { useState } from "preact/hooks";
import { type ApiError, asApiError } from "./api.ts";

interface Task {
  readonly isBusy: boolean;
  /** Why the last try failed. */
  readonly error?: ApiError;
  /** Does nothing while an earlier try is under way. */
  readonly start: (work: () => Promise<void>) => void;
}

/** Something that a person asks of the server, one try at a time. */
export function useTask(): Task {
  const [state, setState] = useState<Omit<Task, "start">>({ isBusy: false });

  function start(work: () => Promise<void>): void {
    if (state.isBusy) return;
    setState({ isBusy: true });
    work().then(
      () => setState({ isBusy: false }),
      (cause) => setState({ isBusy: false, error: asApiError(cause) }),
    );
  }

  return { ...state, start };
}
