import { messageOf, seededRandom } from '../../runtime/index.ts';
import { Audit } from './audit.ts';
import type { Run } from './broker.ts';
import { expectRefusals, publish, SimConsumer } from './client.ts';
import { Contracts } from './contracts.ts';
import { whyAlarmed, whyCatalogsDiffer, whyNotEmpty, whyNotMerged } from './convergence.ts';
import { Faults } from './faults.ts';
import { declare, QUEUES, type QueueKind } from './queues.ts';
import { siege, storm } from './fault-schedule.ts';
import { FaultHistory } from './fault-history.ts';
import { PATIENCE_MS, Workload } from './workload.ts';
import { type Trace, World, type WorldPlan } from './world.ts';

const STORM_MS = 6000;
const SIEGE_MS = PATIENCE_MS + 2000;
const QUIET_MS = 40_000;
/** A collection of tombstones takes about a minute, so the next storm may come at any point of one, or after it. */
const LONGEST_LULL_MS = 90_000;
const EAGER = { prefetch: 1000, longestAckMs: 0, requeueChance: 0 };

function planFor(seed: number): WorldPlan {
  const random = seededRandom(-seed);
  const pick = <const Item>(...items: Item[]): Item => items[random.below(items.length)] as Item;
  const plan: WorldPlan = {
    brokers: pick(2, 3, 3, 3, 3, 4, 4, 5),
    shape: pick('mesh', 'mesh', 'mesh', 'ring', 'line'),
    subnets: pick(1, 1, 1, 2),
    zones: pick([''], [''], ['north', 'south']),
    mode: pick('proposer', 'proposer', 'landmark'),
    proposers: pick(1, 2, 2, 3),
    segmentBytes: pick(8192, 65_536),
    cacheBytes: pick(4096, 1 << 20),
    maxMemoryBytes: pick(undefined, undefined, 30_000),
  };
  if (random.below(4) > 0) return plan;
  const rooms = Array.from({ length: plan.brokers }, () => pick(undefined, 40_000, 40_000, 100_000));
  return { ...plan, segmentBytes: 8192, each: (index) => ({ diskRoomBytes: rooms[index] }) };
}

function traceCatalog(world: World, { broker, federation }: Run): void {
  federation.catalog.queues.changed.on(({ item: { key, placement }, present }) => {
    const where = present
      ? `${placement.epoch}.${placement.revision} ${placement.holders.join()}`
      : 'deleted';
    world.note(`${broker.name}: ${key} ${where}`);
  });
}

/** Mostly a storm, at times a siege, and at times nothing. */
async function rage(world: World, faults: Faults): Promise<void> {
  const weatherKind = world.pick([undefined, siege, siege, ...Array.from({ length: 13 }, () => storm)]);
  const durationMs = weatherKind === siege ? SIEGE_MS : STORM_MS;
  weatherKind?.(world, faults, durationMs);
  await world.scheduler.run(durationMs);
}

/** As an operator would: starts what is down, and forgets the brokers whose disks are gone. */
async function reunite(world: World, faults: Faults): Promise<void> {
  await world.form();
  for (const id of faults.abandonedIds.splice(0)) world.runs[0]?.topology.forget(id);
}

/** With the faults over: everything merges, every broker is a door to every queue, all that is owed is delivered, and alarms end. */
export async function settleDown(world: World, faults: Faults, audit: Audit): Promise<void> {
  await reunite(world, faults);
  await world.expect(() => whyCatalogsDiffer(world), QUIET_MS);
  // An entity without a live holder gets a home when a client needs it.
  const asker = world.pick(world.runs);
  for (const queue of asker.federation.catalog.queues.all()) {
    asker.federation.queue(queue).status().catch(expectRefusals(asker));
  }
  const whyNotSettled = (): string | undefined => whyCatalogsDiffer(world) ?? whyNotMerged(world);
  // Small disks may have no room for all the copies until consumers have made some.
  if (world.brokers.every(({ diskBytes }) => diskBytes === Infinity))
    await world.expect(whyNotSettled, QUIET_MS);
  const consumed = new Set<string>();
  await world.expect(() => {
    // Salvage may yet declare a queue.
    const run = world.pick(world.runs);
    for (const record of run.federation.catalog.queues.all()) {
      if (!consumed.has(record.key)) new SimConsumer(world, audit, run, record, EAGER);
      consumed.add(record.key);
    }
    const waiting = Array.from(audit.messages.values()).find(
      (tracked) => !tracked.confirmed && tracked.origin.broker.run === tracked.origin,
    );
    if (waiting !== undefined) return `${waiting.name} to '${waiting.queue.name}' isn't confirmed`;
    const owed = audit.firstOwed();
    return owed === undefined ? whyNotEmpty(world) : `${owed.name} to '${owed.queue.name}' is lost`;
  }, QUIET_MS);
  await world.expect(() => whyAlarmed(world) ?? whyNotSettled(), QUIET_MS);
}

/** Promise 5: each consumer that outlived the faults is still served. */
async function checkSurvivors(
  world: World,
  audit: Audit,
  workload: Workload,
  queues: readonly QueueKind[],
): Promise<void> {
  const survivors = workload.consumers.filter(({ active, run }) => active && run.broker.run === run);
  const before = survivors.map(({ received }) => received);
  await world.expect(() => {
    const idle = survivors.find(({ received }, index) => received === before[index]);
    if (idle === undefined) return undefined;
    const queue = queues.find(({ name }) => name === idle.record.definition.name) as QueueKind;
    for (let sent = 0; sent <= world.brokers.length; sent++) publish(audit, world.pick(world.runs), queue);
    return `the consumer of '${queue.name}' on ${idle.run.broker.name} gets nothing`;
  }, PATIENCE_MS * 2);
}

export interface Outcome {
  readonly published: number;
  readonly deliveries: number;
  readonly recoveries: number;
  readonly virtualMs: number;
}

export interface Variation {
  readonly trace?: Trace;
  /** Consumers have real-time contracts. */
  readonly hasContracts?: boolean;
  readonly storms?: number;
}

/** Runs one seed: a federation, its clients, faults, and a quiet phase. Throws if a promise is broken. */
export async function simulate(seed: number, variation: Variation = {}): Promise<Outcome> {
  const { trace, hasContracts = false, storms = 1 } = variation;
  const plan = planFor(seed);
  const world = new World(seed, plan, trace);
  const history = new FaultHistory(world);
  const audit = new Audit(world, history);
  const faults = new Faults(world, history);
  const all: QueueKind[] = Object.values(QUEUES);
  const queues = [world.pick(all), ...all].filter(
    (queue, index, list) => index === 0 || (queue !== list[0] && world.chance(0.35)),
  );
  const contracts = hasContracts ? new Contracts(world) : undefined;
  const workload = new Workload(world, history, audit, queues, contracts);
  let recoveries = 0;
  for (const broker of world.brokers) {
    broker.started.on((run) => {
      run.recovery.recorded.on(() => recoveries++);
      if (trace !== undefined) traceCatalog(world, run);
    });
  }
  world.note(
    JSON.stringify({
      ...plan,
      disks: world.brokers.map((broker) => broker.plan.diskRoomBytes),
      queues: queues.map(({ name }) => name),
    }),
  );
  try {
    await world.form();
    for (const queue of queues) {
      const run = world.pick(world.runs);
      declare(run, queue);
      await world.scheduler.finish(run.federation.catalog.flush());
    }
    workload.start();
    await rage(world, faults);
    for (let left = storms - 1; left > 0; left--) {
      workload.isResting = true;
      await reunite(world, faults);
      await world.scheduler.run(world.between(0, LONGEST_LULL_MS));
      workload.isResting = false;
      await rage(world, faults);
    }
    workload.stop();
    await reunite(world, faults);
    await checkSurvivors(world, audit, workload, queues);
    await settleDown(world, faults, audit);
    await contracts?.check(
      (subscription) => workload.consumers.some((each) => each.active && each.subscription === subscription),
      PATIENCE_MS,
    );
  } catch (error) {
    const flags = `${hasContracts ? '--contracts ' : ''}${storms > 1 ? `--storms ${storms} ` : ''}`;
    const replay = `npm run simulate -- ${flags}--seed ${seed}`;
    const where = `seed ${seed} failed at ${Math.round(world.nowMs)} ms (replay: ${replay})`;
    throw new Error(`${where}: ${messageOf(error)}`, { cause: error });
  }
  const deliveries = Array.from(audit.messages.values()).reduce(
    (sum, tracked) => sum + tracked.deliveries,
    0,
  );
  return { published: audit.messages.size, deliveries, recoveries, virtualMs: world.nowMs };
}
