/**
 * Lets one handle on a ledger see a later time, by changing the store's answer to `now`. Leases can then be long enough
 * for the slowest machine, and still run out at once. The result moves the clock on by some milliseconds.
 */
export function adjustableClock(ledger) {
  let ahead = 0;
  function* shifted(work) {
    let step = work.next();
    while (!step.done) {
      const answer = yield step.value;
      step = work.next(step.value.kind === "now" ? answer + ahead : answer);
    }
    return step.value;
  }
  const [transact, read] = [ledger.transact.bind(ledger), ledger.read.bind(ledger)];
  ledger.transact = (access, work) => transact(access, () => shifted(work()));
  ledger.read = (work) => read(() => shifted(work()));
  return (ms) => {
    ahead += ms;
  };
}
