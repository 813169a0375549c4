/**
 * The result of a run, and how its figures and its verdict are worked out from what the clients saw. The result's field
 * names are those of `oigy bench --json`.
 */
import {
  type ChurnCounts,
  type ClientResult,
  type FlowResult,
  type Interval,
  minPauseMs,
} from '../generator/index.ts';
import type { Flow, Variant } from '../scenario/index.ts';
import type { TimedRecovery } from '../sim/index.ts';
import type { ResourceUse } from './meter.ts';
import type { InjectedFault } from './timeline.ts';

/** Faults this close together are one event. */
const TOGETHER_MS = 100;
/** Lateness that begins within this time of a fault is attributed to it. */
const ONSET_MS = 1000;
const NO_PAUSE: Interval = { fromMs: 0, toMs: 0 };
const ENDS_CONNECTIONS = ['kill', 'stop', 'restart', 'wipe'];

/** How one flow was affected between an event (a fault, or its end) and the next. Only live brokers' clients count. */
export interface Effect {
  readonly event: string;
  readonly atMs: number;
  readonly flow: string;
  /** The longest wait of any one consumer, and of any one publisher. 0: no longer than usual. Null: no such client. */
  readonly deliveryPauseMs: number | null;
  readonly confirmPauseMs: number | null;
  /** From the event to the last late message that is followed by a second without one. Null without a deadline. */
  readonly onTimeAgainMs: number | null;
  /** False if the run ended first, so that these are lower bounds. */
  readonly isOver: boolean;
}

export interface FlowFigures extends FlowResult {
  readonly mayLose: boolean;
  readonly deadlineMs: number | null;
  /** For a best-effort flow: its bodies' share of the bandwidth that reservations leave on the thinnest link. */
  readonly shareOfCapacityLeft: number | null;
}

export interface RunResult {
  readonly variant: string;
  readonly target: string;
  readonly seed: number;
  readonly durationMs: number;
  readonly warmUpMs: number;
  /** Empty if the run passed. */
  readonly problems: readonly string[];
  readonly flows: readonly FlowFigures[];
  readonly faults: readonly InjectedFault[];
  readonly effects: readonly Effect[];
  readonly recoveries: readonly TimedRecovery[];
  /** Messages that arrived only once the faults had been undone. */
  readonly arrivedAfterMending: number;
  readonly brokers: readonly (ResourceUse & {
    readonly startUpMs: number | null;
    readonly sentBytesPerSecond: number | null;
  })[];
  readonly generators: readonly ResourceUse[];
  readonly visitors: ChurnCounts;
}

const lengthOf = ({ fromMs, toMs }: Interval): number => toMs - fromMs;

function eventsOf(faults: readonly InjectedFault[]): { event: string; atMs: number }[] {
  const all = faults.flatMap(({ title, atMs, endMs }) => [
    { event: title, atMs },
    ...(endMs === null || endMs - atMs < TOGETHER_MS ? [] : [{ event: `end of ${title}`, atMs: endMs }]),
  ]);
  const events: typeof all = [];
  for (const each of all.sort((a, b) => a.atMs - b.atMs)) {
    const last = events.at(-1);
    if (last !== undefined && each.atMs - last.atMs < TOGETHER_MS) last.event += ` + ${each.event}`;
    else events.push(each);
  }
  return events;
}

export function effectsOf(
  variant: Variant,
  faults: readonly InjectedFault[],
  flows: readonly FlowFigures[],
): Effect[] {
  const events = eventsOf(faults);
  return events.flatMap(({ event, atMs }, index) => {
    const untilMs = events[index + 1]?.atMs ?? Infinity;
    const isUp = ({ broker }: ClientResult): boolean =>
      !faults.some(
        (each) => each.brokers.includes(broker) && each.atMs < untilMs && (each.endMs ?? Infinity) >= atMs,
      );
    return flows.map(({ name, clients, lateSpells, deadlineMs }, at) => {
      // A pause is measured from the last message before it, so it can start a little before its cause.
      const aheadMs = minPauseMs(variant.flows[at] as Flow) + TOGETHER_MS;
      const isOurs = ({ fromMs, toMs }: Interval): boolean => {
        const onsetMs = Math.min(fromMs + aheadMs, toMs);
        return onsetMs >= atMs && onsetMs < untilMs;
      };
      const longest = (role: ClientResult['role']): Interval | undefined => {
        const asked = clients.filter((client) => client.role === role && isUp(client));
        const ours = asked.flatMap(({ pauses }) => pauses).filter(isOurs);
        return asked.length === 0
          ? undefined
          : ours.reduce((a, b) => (lengthOf(b) > lengthOf(a) ? b : a), NO_PAUSE);
      };
      const deliveries = longest('consumer');
      const confirms = variant.flows[at]?.confirm ? longest('publisher') : undefined;
      const late = lateSpells.findLast(
        ({ fromMs, toMs }) => toMs > atMs && fromMs < Math.min(atMs + ONSET_MS, untilMs),
      );
      return {
        event,
        atMs,
        flow: name,
        deliveryPauseMs: deliveries === undefined ? null : lengthOf(deliveries),
        confirmPauseMs: confirms === undefined ? null : lengthOf(confirms),
        onTimeAgainMs: deadlineMs === null ? null : (late?.toMs ?? atMs) - atMs,
        isOver: [deliveries, confirms, late].every((spell) => (spell?.toMs ?? 0) < variant.durationMs),
      };
    });
  });
}

export function figuresOf(
  variant: Variant,
  flow: Flow,
  result: FlowResult,
  reservedBytesPerSecond: number,
): FlowFigures {
  const lasting = variant.faults.filter(
    ({ atMs, forMs }) => atMs <= variant.warmUpMs && atMs + forMs >= variant.durationMs,
  );
  const limits = [variant.layout.conditions, ...lasting.map(({ change }) => change)];
  const capacity = Math.min(...limits.map(({ bytesPerSecond = Infinity }) => bytesPerSecond));
  const left = capacity - reservedBytesPerSecond;
  const isMeasured = flow.deadlineMs === undefined && left > 0 && left < Infinity;
  return {
    ...result,
    mayLose: flow.mayLose,
    deadlineMs: flow.deadlineMs ?? null,
    shareOfCapacityLeft:
      isMeasured && result.steadyPerSecond !== null ? (result.steadyPerSecond * flow.size) / left : null,
  };
}

export function problemsOf(flow: FlowFigures, faults: readonly InjectedFault[], isOigy: boolean): string[] {
  const counts = {
    'confirmed messages were lost': flow.mayLose ? 0 : flow.lost,
    'publishes were never answered': flow.mayLose ? 0 : flow.unanswered,
    'deliveries were damaged': flow.corrupt,
    'messages came twice without being flagged as redelivered': isOigy ? flow.unflaggedTwice : 0,
  };
  const wasEnded = (broker: string, atMs: number): boolean =>
    faults.some(
      (each) =>
        ENDS_CONNECTIONS.includes(each.kind) &&
        each.brokers.includes(broker) &&
        each.atMs <= atMs + TOGETHER_MS,
    );
  const dropped = flow.clients.flatMap(({ role, drops }) =>
    drops
      .filter(({ broker, atMs }) => isOigy && !wasEnded(broker, atMs))
      .slice(0, 1)
      .map(({ broker, reason }) => `its ${role} was dropped by ${broker}, which hadn't failed: ${reason}`),
  );
  return [
    ...Object.entries(counts).flatMap(([what, count]) => (count === 0 ? [] : [`${count} ${what}`])),
    ...dropped,
  ].map((problem) => `${flow.name}: ${problem}`);
}
