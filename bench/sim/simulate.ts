/**
 * One random run of the simulator: a federation is drawn from the seed, clients use it through a phase of faults, and
 * then everything must converge in a quiet phase.
 */
import { messageOf, type Random, seededRandom } from '../../runtime/index.ts';
import { Audit } from './audit.ts';
import type { BrokerPlan, Run } from './broker.ts';
import { LAN_LINK, type LinkQuality } from './network.ts';
import { expectRefusals, publish, SimConsumer } from './client.ts';
import { whyAlarmed, whyCatalogsDiffer, whyNotEmpty, whyNotMerged } from './convergence.ts';
import { Faults } from './faults.ts';
import { declare, type QueueKind, QUEUES } from './queues.ts';
import { scheduleLastingFault, scheduleOverlappingFaults } from './fault-schedule.ts';
import { FaultHistory } from './fault-history.ts';
import { type ConsumerExtension, SimWorkload, timeoutMs } from './workload.ts';
import { type Trace, World, type WorldPlan } from './world.ts';

const quietMs = ({ hasSites }: World): number => (hasSites ? 120_000 : 40_000);
/**
 * Collecting tombstones takes about a minute, so the next phase of faults may hit any point of that, or come after it.
 */
const LONGEST_REST_MS = 90_000;
const EAGER = { prefetch: 1000, longestAckMs: 0, requeueChance: 0 };

/** The networks between sites: a campus, a mobile network and a satellite. */
const UPLINKS: readonly LinkQuality[] = [
  LAN_LINK,
  { delayMs: 30, jitterMs: 10, bytesPerSecond: 125_000 },
  { delayMs: 300, jitterMs: 20, bytesPerSecond: 16_000 },
];

/** Two or three sites of up to three brokers, at times with a mobile broker, and at times with no subnets named. */
function sitesFor(random: Random): Partial<WorldPlan> {
  const sizes = Array.from({ length: 2 + random.below(2) }, () => [1, 2, 2, 3][random.below(4)] as number);
  const sites = sizes.flatMap((size, site) => Array.from({ length: size }, () => `s${site}`));
  const betweenSites = UPLINKS[random.below(UPLINKS.length)] as LinkQuality;
  const kind = random.below(6);
  if (kind < 2) sites.push('boat');
  const each = (index: number): Partial<BrokerPlan> => {
    const site = sites[index] as string;
    return { site, subnet: kind === 2 ? 'default' : site, mobile: site === 'boat' };
  };
  return { brokers: sites.length, shape: 'mesh', betweenSites, each };
}

function planFor(seed: number, hasSites: boolean): WorldPlan {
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
  if (hasSites) return { ...plan, ...sitesFor(random) };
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

/** Most phases have overlapping faults, some a lasting one, and a few none. */
async function runFaultPhase(world: World, faults: Faults): Promise<void> {
  const schedule = world.pick([
    undefined,
    scheduleLastingFault,
    scheduleLastingFault,
    ...Array.from({ length: 13 }, () => scheduleOverlappingFaults),
  ]);
  const durationMs = timeoutMs(world) + (schedule === scheduleLastingFault ? 2000 : 0);
  schedule?.(world, faults, durationMs);
  await world.scheduler.run(durationMs);
}

/** As an operator would: starts what is down, and forgets the brokers whose disks are gone. */
async function repair(world: World, faults: Faults): Promise<void> {
  await world.form();
  for (const id of faults.abandonedIds.splice(0)) world.runs[0]?.topology.forget(id);
}

/**
 * The quiet phase. Catalogs and copies must converge, every confirmed message must be delivered, and alarms must end.
 */
export async function settleDown(world: World, faults: Faults, audit: Audit): Promise<void> {
  await repair(world, faults);
  await world.expect(() => whyCatalogsDiffer(world), quietMs(world));
  // An entity without a live holder gets a home when a client needs it.
  const asker = world.pick(world.runs);
  for (const queue of asker.federation.catalog.queues.all()) {
    asker.federation.queue(queue).status().catch(expectRefusals(asker));
  }
  const whyNotSettled = (): string | undefined => whyCatalogsDiffer(world) ?? whyNotMerged(world);
  // Small disks may have no room for all the copies until consumers have made some.
  if (world.brokers.every(({ diskBytes }) => diskBytes === Infinity))
    await world.expect(whyNotSettled, quietMs(world));
  const consumed = new Set<string>();
  await world.expect(() => {
    // Queues are looked for again at each turn, because salvage may still declare one.
    const run = world.pick(world.runs);
    for (const record of run.federation.catalog.queues.all()) {
      if (!consumed.has(record.key)) new SimConsumer(world, audit, run, record, EAGER);
      consumed.add(record.key);
    }
    const waiting = Array.from(audit.messages.values()).find(
      (tracked) => !tracked.confirmed && tracked.origin.broker.run === tracked.origin,
    );
    if (waiting !== undefined) return `${waiting.name} to '${waiting.queue.name}' isn't confirmed`;
    const undelivered = audit.firstUndelivered();
    return undelivered === undefined
      ? whyNotEmpty(world)
      : `${undelivered.name} to '${undelivered.queue.name}' is lost`;
  }, quietMs(world));
  await world.expect(() => whyAlarmed(world) ?? whyNotSettled(), quietMs(world));
}

/** Promise 5: each consumer that outlived the faults is still served. */
async function checkSurvivors(
  world: World,
  audit: Audit,
  workload: SimWorkload,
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
  }, timeoutMs(world) * 3);
}

export interface Outcome {
  readonly published: number;
  readonly deliveries: number;
  readonly recoveries: number;
  readonly virtualMs: number;
}

/** A feature's variation of the random runs, which `npm run simulate -- --FLAG` turns on. */
export interface SimExtension {
  readonly flag: string;
  attach(world: World): ConsumerExtension;
}

export interface Variation extends Pick<WorldPlan, 'plugins'> {
  readonly trace?: Trace;
  readonly extension?: SimExtension | undefined;
  /** The flag `--storms`. */
  readonly faultPhases?: number;
  /** The flag `--sites`. */
  readonly hasSites?: boolean;
}

/** Runs one seed. If a guarantee is broken, it throws an error that has the command to replay the run. */
export async function simulate(seed: number, variation: Variation = {}): Promise<Outcome> {
  const { trace, extension, plugins = [], faultPhases = 1, hasSites = false } = variation;
  const plan = planFor(seed, hasSites);
  const world = new World(seed, { ...plan, plugins }, trace);
  const history = new FaultHistory(world);
  const audit = new Audit(world, history);
  const faults = new Faults(world, history);
  const all: QueueKind[] = Object.values(QUEUES);
  const queues = [world.pick(all), ...all].filter(
    (queue, index, list) => index === 0 || (queue !== list[0] && world.chance(0.35)),
  );
  const attached = extension?.attach(world);
  const workload = new SimWorkload(world, history, audit, queues, attached);
  if (trace !== undefined)
    for (const broker of world.brokers) broker.started.on((run) => traceCatalog(world, run));
  const disks = world.brokers.map((broker) => broker.plan.diskRoomBytes);
  world.note(
    JSON.stringify({
      ...plan,
      disks,
      sites: world.brokers.map(({ site, plan }) => `${site}/${plan.subnet}`),
      queues: queues.map(({ name }) => name),
    }),
  );
  try {
    await world.form();
    for (const queue of queues) {
      const run = world.pick(world.runs);
      declare(run, queue);
      await world.scheduler.finish(run.federation.catalog.flushFar());
    }
    workload.start();
    await runFaultPhase(world, faults);
    for (let left = faultPhases - 1; left > 0; left--) {
      workload.isResting = true;
      await repair(world, faults);
      await world.scheduler.run(world.between(0, LONGEST_REST_MS));
      workload.isResting = false;
      await runFaultPhase(world, faults);
    }
    workload.stop();
    await repair(world, faults);
    await checkSurvivors(world, audit, workload, queues);
    await settleDown(world, faults, audit);
    await attached?.check(
      (subscription) => workload.consumers.some((each) => each.active && each.subscription === subscription),
      timeoutMs(world),
    );
  } catch (error) {
    const flags = `${extension ? `--${extension.flag} ` : ''}${faultPhases > 1 ? `--storms ${faultPhases} ` : ''}`;
    const replay = `npm run simulate -- ${flags}${hasSites ? '--sites ' : ''}--seed ${seed}`;
    const where = `seed ${seed} failed at ${Math.round(world.nowMs)} ms (replay: ${replay})`;
    throw new Error(`${where}: ${messageOf(error)}`, { cause: error });
  }
  const deliveries = Array.from(audit.messages.values()).reduce(
    (sum, tracked) => sum + tracked.deliveries,
    0,
  );
  return {
    published: audit.messages.size,
    deliveries,
    recoveries: world.recoveries.length,
    virtualMs: world.nowMs,
  };
}
