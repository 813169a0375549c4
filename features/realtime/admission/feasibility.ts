/** The admission test: whether one more hard reservation fits beside the others, and what is left for soft ones. */
import { type BrokerId, blockingMs, type Mesh, nameOf } from '../../../topology/index.ts';
import type { BrokerClaim, Footprint, LinkClaim } from './footprint.ts';
import { BROKER_RESOURCES, capacityOf, describeLink, reservableRate, usableRate } from './supply.ts';

/** What one reservation uses, once in each period. */
export interface Load {
  readonly periodMs: number;
  readonly footprint: Footprint;
}

interface Task {
  readonly bytes: number;
  readonly periodMs: number;
  readonly deadlineMs: number;
}

/** The deadline test refuses after this many steps. It needs a few dozen while a link is less than 85% reserved. */
const MAX_STEPS = 2000;

const rateOf = (tasks: readonly Task[]): number =>
  tasks.reduce((sum, { bytes, periodMs }) => sum + (1000 * bytes) / periodMs, 0);

function tasksOn({ from, to }: LinkClaim, loads: readonly Load[]): Task[] {
  return loads.flatMap(({ periodMs, footprint }) =>
    footprint.links
      .filter((link) => link.from === from && link.to === to)
      .map((link) => ({ ...link, periodMs })),
  );
}

/** The demand bound: the most bytes that can both arrive and fall due within a span of time. */
function demand(tasks: readonly Task[], spanMs: number): number {
  let bytes = 0;
  for (const task of tasks) {
    if (spanMs >= task.deadlineMs)
      bytes += task.bytes * (1 + Math.floor((spanMs - task.deadlineMs) / task.periodMs));
  }
  return bytes;
}

/** Returns the shortest span that has the same demand as `spanMs`. */
function lastDeadlineMs(tasks: readonly Task[], spanMs: number): number {
  const due = tasks.filter(({ deadlineMs }) => deadlineMs <= spanMs);
  return (
    Math.max(...due.map(({ deadlineMs, periodMs }) => spanMs - ((spanMs - deadlineMs) % periodMs))) + 1e-6
  );
}

/**
 * The schedulability test for earliest deadline first. Returns a span that fails it. All deadlines are kept if no span
 * demands more than the link sends in it, after the chunk that is already being sent. Beyond a horizon, the rates alone
 * decide. Below it, a span that passes clears all spans down to the time that its own demand takes.
 */
function overloadedSpanMs(tasks: readonly Task[], capacity: number): number | undefined {
  const bytesPerMs = usableRate(capacity) / 1000;
  const blockedMs = blockingMs(capacity);
  const shortestMs = Math.min(...tasks.map(({ deadlineMs }) => deadlineMs));
  const burstBytes = tasks.reduce((sum, { bytes }) => sum + bytes, blockedMs * bytesPerMs);
  let spanMs = burstBytes / Math.max(bytesPerMs - rateOf(tasks) / 1000, bytesPerMs / 1000);
  for (let step = 0; spanMs >= shortestMs; step++) {
    const takesMs = blockedMs + demand(tasks, spanMs) / bytesPerMs;
    if (takesMs > spanMs + 1e-6 || step === MAX_STEPS) return lastDeadlineMs(tasks, spanMs);
    spanMs = Math.min(takesMs, spanMs) - 1e-3;
  }
  return undefined;
}

function shortage(what: string, asked: number, free: number, unit: string): string {
  return `${what} has ${Math.max(0, Math.floor(free))} ${unit} free, and ${Math.ceil(asked)} were asked`;
}

function linkObjection(mesh: Mesh, link: LinkClaim, load: Load, others: readonly Load[]): string | undefined {
  const name = describeLink(mesh, link);
  const capacity = capacityOf(mesh, link);
  if (capacity === undefined) return `the capacity of ${name} is unknown`;
  const [own, held] = [tasksOn(link, [load]), tasksOn(link, others)];
  const free = reservableRate(capacity) - rateOf(held);
  if (rateOf(own) > free) return `${shortage(name, rateOf(own), free, 'B/s')}, overhead included`;
  const spanMs = overloadedSpanMs([...own, ...held], capacity);
  if (spanMs === undefined) return undefined;
  const freeBytes = ((spanMs - blockingMs(capacity)) * usableRate(capacity)) / 1000 - demand(held, spanMs);
  return `within a deadline of ${Math.round(spanMs)} ms, ${shortage(name, demand(own, spanMs), freeBytes, 'B')}`;
}

function brokerObjection(mesh: Mesh, claim: BrokerClaim, others: readonly Load[]): string | undefined {
  const held = others
    .flatMap(({ footprint }) => footprint.brokers)
    .filter(({ broker }) => broker === claim.broker);
  const capacity = mesh.member(claim.broker)?.capacity;
  for (const { field, name, unit } of BROKER_RESOURCES) {
    const free = held.reduce((left, other) => left - other[field], capacity?.[field] ?? 0);
    if (claim[field] > Math.max(0, free))
      return shortage(`the ${name} of ${nameOf(mesh, claim.broker)}`, claim[field], free, unit);
  }
  return undefined;
}

/** Describes the first bottleneck, if there is one. With `at`, only that broker and its outgoing links are checked. */
export function objectionTo(
  mesh: Mesh,
  load: Load,
  others: readonly Load[],
  at?: BrokerId,
): string | undefined {
  for (const link of load.footprint.links) {
    const objection = (at ?? link.from) === link.from && linkObjection(mesh, link, load, others);
    if (objection) return objection;
  }
  for (const claim of load.footprint.brokers) {
    const objection = (at ?? claim.broker) === claim.broker && brokerObjection(mesh, claim, others);
    if (objection) return objection;
  }
  return undefined;
}

/** Describes the first link on which a soft load gets less than it asked for. `soft` must include that load. */
export function shortfallOf(
  mesh: Mesh,
  load: Load,
  hard: readonly Load[],
  soft: readonly Load[],
): string | undefined {
  for (const link of load.footprint.links) {
    const capacity = capacityOf(mesh, link);
    if (capacity === undefined) continue;
    const share = (reservableRate(capacity) - rateOf(tasksOn(link, hard))) / rateOf(tasksOn(link, soft));
    const percent = Math.max(0, Math.floor(100 * share));
    if (share < 1)
      return `${describeLink(mesh, link)} has room for ${percent}% of what soft subscriptions ask`;
  }
  return undefined;
}
