import { type FailoverClient, isUnavailable } from './failover.ts';
import { operationsOn } from './operations.ts';
import { SpaceError, type Tuples } from './types.ts';

const DEFAULT_LEASE_MS = 10_000;
const RENEWALS_PER_LEASE = 4;
const IN_DOUBT = 'the transaction was aborted: one of its calls was cut short, or not awaited';

/** Implements `Space.transaction`: begins one, renews its lease while `work` runs, and then commits or aborts. */
export async function transact<Result>(
  client: FailoverClient,
  work: (transaction: Tuples) => Promise<Result>,
  leaseMs = DEFAULT_LEASE_MS,
): Promise<Result> {
  const { answer, from: only } = await client.call({ op: 'begin', body: { leaseMs } });
  const body = { transaction: answer.transaction };
  const tell = (op: string): Promise<unknown> => client.call({ op, body, only }).catch(() => {});
  const renewals = setInterval(() => void tell('renew'), leaseMs / RENEWALS_PER_LEASE).unref();
  /** Counts calls that are running or whose outcome is unknown. A commit then could remove a tuple that nobody saw. */
  let inDoubt = 0;
  const operations = operationsOn(async (call) => {
    inDoubt++;
    try {
      const done = await client.call({ ...call, body: { ...call.body, ...body }, only });
      inDoubt--;
      return done.answer;
    } catch (error) {
      if (error instanceof SpaceError && error.code !== 'unavailable') inDoubt--;
      throw error;
    }
  });
  try {
    const result = await work(operations);
    if (inDoubt > 0) throw new SpaceError('conflict', IN_DOUBT);
    // Only the transaction's own broker can commit it. If that is down, another can tell whether it had done so.
    await client.call({ op: 'commit', body, only }).catch((error: unknown) => {
      if (isUnavailable(error)) return client.call({ op: 'commit', body });
      throw error;
    });
    return result;
  } catch (error) {
    await tell('abort');
    throw error;
  } finally {
    clearInterval(renewals);
  }
}
