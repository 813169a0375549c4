/** For commands that show figures of other brokers, and so have the flag `--fresh`. */
import type { RemoteFlags } from '../declare/index.ts';
import { complain, durationText } from '../output/index.ts';
import { type Remote, remoteOf } from './remote.ts';

export function freshIf({ fresh }: RemoteFlags, route: string): string {
  return fresh ? `${route}${route.includes('?') ? '&' : '?'}fresh=true` : route;
}

/** Says on standard error if the answers so far had old figures, or lacked some. */
export function tellStaleness({ fresh }: RemoteFlags, { staleness }: Remote): void {
  const text = staleness.describe(durationText);
  if (text !== undefined)
    complain(`${text}: ${fresh ? 'no answer came in time' : '--fresh asks for them now'}`);
}

/** Gets a list, has it printed, and says what was stale in it. */
export async function printList<Row>(
  flags: RemoteFlags,
  route: string,
  print: (rows: Row[]) => void,
): Promise<void> {
  const remote = await remoteOf(flags);
  print(await remote.get<Row[]>(freshIf(flags, route)));
  tellStaleness(flags, remote);
}
