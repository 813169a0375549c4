/**
 * The conditions that must come to hold once the faults are over. Each function says why its condition doesn't hold
 * yet, or returns undefined, as `World.expect` wants.
 */
import { type QueueRecord, type QueueSettings, targetOf } from '../../broker/federation/index.ts';
import { IdSet } from '../../broker/model/index.ts';
import type { Run } from './broker.ts';
import type { World } from './world.ts';

function catalogOf({ federation: { catalog } }: Run): string {
  const placed = [...catalog.exchanges.all(), ...catalog.queues.all()].map(({ key, definition, placement }) =>
    JSON.stringify([key, definition.arguments, placement.epoch, placement.revision, placement.holders]),
  );
  const bindings = Array.from(
    catalog.bindings(),
    (each) => `${each.source} ${each.destination} ${each.routingKey}`,
  );
  return [...placed, ...bindings].sort().join('\n');
}

export function whyCatalogsDiffer({ runs }: World): string | undefined {
  const first = runs[0] as Run;
  const expected = catalogOf(first);
  const other = runs.find((run) => catalogOf(run) !== expected);
  return (
    other &&
    `the catalogs differ.\n${first.broker.name}:\n${expected}\n${other.broker.name}:\n${catalogOf(other)}`
  );
}

function whyNotKept(world: World, record: QueueRecord, { copies }: QueueSettings): string | undefined {
  const { key, definition, placement } = record;
  const holders = world.runs.filter((run) => placement.holders.includes(run.broker.id));
  const home = holders.find((run) => run.broker.id === placement.home);
  const about = `'${definition.name}' on ${placement.holders.join(', ')}`;
  const isNear = ({ broker }: Run): boolean => home?.topology.isFar(broker.id) === false;
  const wanted = Math.min(copies, world.runs.filter(isNear).length);
  if (
    holders.length !== placement.holders.length ||
    holders.length > copies ||
    holders.filter(isNear).length !== wanted
  )
    return `${about} hasn't its ${copies} live holders`;
  if (home === undefined || home.federation.inspector.siteOf(record) !== home.broker.plan.subnet) {
    const site = home?.federation.inspector.siteOf(record);
    if (world.brokers.some(({ plan }) => plan.subnet === site)) return `${about} isn't at its site, ${site}`;
  }
  // While a site has too few brokers, other copies stand in for those that are missing.
  const stray = world.runs.find((run) => !holders.includes(run) && run.store.copies.has(key));
  if (stray !== undefined && (wanted === copies || !world.hasSites))
    return `${about} still has a copy on ${stray.broker.name}`;
  // The holders of a dormant queue may have no copy, which is the same as an empty one.
  const [first, ...others] = holders
    .filter(isNear)
    .map((run) => run.store.copies.get(key)?.persistentIds() ?? new IdSet());
  const same =
    first !== undefined && others.every((ids) => ids.size === first.size && ids.without(first).size === 0);
  return same ? undefined : `${about} has copies that differ`;
}

/** Every queue is at its site and has its holders, they have the same messages, and nobody else has any. */
export function whyNotMerged(world: World): string | undefined {
  const { federation, core } = world.runs[0] as Run;
  const queues = Array.from(federation.catalog.queues.all());
  for (const { broker, store } of world.runs) {
    const isLeft = (key: string): boolean => !queues.some((queue) => queue.key === (targetOf(key) ?? key));
    const left = Array.from(store.copies.keys()).find(isLeft);
    if (left !== undefined) return `${broker.name} still has a copy of the deleted ${left}`;
  }
  for (const queue of queues) {
    const whyNot = whyNotKept(world, queue, core.management.queueSettings(queue.definition));
    if (whyNot !== undefined) return whyNot;
  }
  return undefined;
}

export function whyAlarmed({ runs }: World): string | undefined {
  const run = runs.find(({ alarm, topology }) => alarm.isOn || topology.self.room?.hasAlarm);
  return run && `the alarm of ${run.broker.name} is still on`;
}

export function whyNotEmpty({ runs }: World): string | undefined {
  for (const { broker, store } of runs) {
    const copy = Array.from(store.copies.values()).find(({ held }) => held.size > 0);
    if (copy !== undefined) return `${broker.name} still holds ${copy.held.size} messages of ${copy.key}`;
  }
  return undefined;
}
