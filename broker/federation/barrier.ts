/**
 * A barrier with a lease: one broker has other brokers hold a state for a moment, such as a pause of its
 * publishers. Each holds it until the opener releases it or dies, or the lease runs out.
 */
import { Requests } from '../../runtime/index.ts';
import { areAtOneSite, type BrokerId, knowsSites, type Member } from '../../topology/index.ts';
import type { Barrier, QueueRules } from './api.ts';
import type { QueueRecord } from './definitions.ts';
import { type Flow, IGNORE, type OpOf } from './flow/index.ts';
import { isForwardable, needsOneCopy } from './outbox.ts';
import type { Needs } from './parts.ts';
import type { TaskScheduler } from './scheduler.ts';

type Parts = Needs<'catalog' | 'flows' | 'mesh' | 'scheduler' | 'settingsOf'>;

const LEASE_MS = 10_000;
/** After this long the opener goes on without the brokers that aren't ready, while the others' leases still run. */
const READY_WAIT_MS = 5000;
/** By this long after a barrier, a site that began to publish during it has made itself known. */
const LATE_MS = 5000;

/** The far brokers that may publish to a queue. A site's first publish leaves an outbox in the catalog, for good. */
function farPublishers({ catalog, mesh, settingsOf }: Parts, queue: QueueRecord): Member[] {
  const members = mesh.members();
  const far = members.filter(({ id }) => mesh.isFar(id));
  const settings = settingsOf(queue.definition);
  const useOutboxes =
    members.every(knowsSites) && isForwardable(settings, 1) && !needsOneCopy(queue.definition, settings);
  if (!useOutboxes || far.length === 0) return far;
  const outboxes = Array.from(catalog.outboxes.all()).filter(
    ({ definition }) => definition.target === queue.key,
  );
  const sites = [queue.placement.home, ...outboxes.map(({ declarer }) => declarer)];
  return far.filter(({ id }) => sites.some((site) => areAtOneSite(mesh, site, id)));
}

export async function openBarrier(
  parts: Parts,
  body: Buffer,
  farPublishersTo?: QueueRecord,
): Promise<Barrier> {
  const { mesh, flows, scheduler } = parts;
  const concerned = (): Member[] =>
    farPublishersTo === undefined
      ? mesh.members().filter(({ id }) => !mesh.isFar(id))
      : farPublishers(parts, farPublishersTo);
  const reachable = (): BrokerId[] => concerned().flatMap(({ id }) => (mesh.reachable(id) ? [id] : []));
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
  const hasAskedAll = (): boolean => reachable().every((id) => asked.includes(id));
  return {
    isEmpty: asked.length === 0,
    isComplete: () => !hasLostOne && answers.every(Boolean) && hasAskedAll(),
    whenMissed: (run) => void scheduler.after(LATE_MS, () => hasAskedAll() || run()),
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
