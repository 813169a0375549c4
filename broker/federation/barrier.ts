/**
 * A barrier with a lease: one broker has every reachable broker hold a state for a moment, such as a pause of its
 * publishers. Each holds it until the opener releases it or dies, or the lease runs out.
 */
import { Requests } from '../../runtime/index.ts';
import type { BrokerId } from '../../topology/index.ts';
import type { Barrier, QueueRules } from './api.ts';
import { type Flow, IGNORE, type OpOf } from './flow/index.ts';
import type { Needs } from './parts.ts';
import type { TaskScheduler } from './scheduler.ts';

type Parts = Needs<'flows' | 'mesh' | 'scheduler'>;

const LEASE_MS = 10_000;
/** After this long the opener goes on without the brokers that aren't ready, while the others' leases still run. */
const READY_WAIT_MS = 5000;

export async function openBarrier({ mesh, flows, scheduler }: Parts, body: Buffer): Promise<Barrier> {
  const reachable = (): BrokerId[] => mesh.members().flatMap(({ id }) => (mesh.reachable(id) ? [id] : []));
  const requests = new Requests<boolean>(scheduler);
  const asked = reachable();
  const opened: Flow[] = [];
  let hasLostOne = false;
  const ask = (peer: BrokerId, id: number): void => {
    const onClose = (): void => {
      hasLostOne = true;
      requests.reply(id, false);
    };
    opened.push(
      flows.open(peer, { type: 'barrier', body }, { onOp: () => requests.reply(id, true), onClose }),
    );
  };
  const answers = await Promise.all(asked.map((peer) => requests.ask(READY_WAIT_MS, (id) => ask(peer, id))));
  return {
    isComplete: () => !hasLostOne && answers.every(Boolean) && reachable().every((id) => asked.includes(id)),
    release: () => opened.forEach((flow) => flow.close()),
  };
}

/** The other end of a barrier's flow. A broker that hasn't started yet has no `rules`, and declines. */
export function holdAtBarrier(
  scheduler: TaskScheduler,
  rules: QueueRules | undefined,
  flow: Flow,
  { body }: OpOf<'barrier'>,
): void {
  const hold = rules?.holdAtBarrier?.(body);
  if (hold === undefined) return flow.close();
  let isOver = false;
  const release = (): void => {
    if (isOver) return;
    isOver = true;
    timer.cancel();
    flow.close();
    hold.release();
  };
  const timer = scheduler.after(LEASE_MS, release);
  flow.handler = { ...IGNORE, onClose: release };
  hold.ready.then(() => flow.send({ type: 'welcome' }), release);
}
