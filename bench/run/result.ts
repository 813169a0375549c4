/** What a run comes to, and the figures and the verdict that follow from what was seen. */
import type { Spell } from '../generator/recorder.ts';
import { leastPauseMs } from '../generator/source.ts';
import type { ClientResult, FlowResult } from '../generator/traffic.ts';
import type { VisitorCounts } from '../generator/churn-clients.ts';
import type { Flow, Variant } from '../scenario/scenario.ts';
import type { Recovered } from '../targets/target.ts';
import type { Use } from './meter.ts';
import type { Struck } from './timeline.ts';

/** Faults this close together are one event. */
const TOGETHER_MS = 100;
/** Messages that turn late within this time of a fault are put down to it. */
const ONSET_MS = 1000;
const NO_PAUSE: Spell = { fromMs: 0, toMs: 0 };
const ENDS_CONNECTIONS = ['kill', 'stop', 'restart', 'wipe'];

/** What clients of the brokers that were up saw, from a fault or its end until the next. */
export interface Effect {
  readonly event: string;
  readonly atMs: number;
  readonly flow: string;
  /** The longest that one consumer, or one publisher, waited. 0: no longer than usual. Null: there was none. */
  readonly deliveryPauseMs: number | null;
  readonly confirmPauseMs: number | null;
  /** Until the last late message before a second without one. Null without a deadline. */
  readonly onTimeAgainMs: number | null;
  /** False if the run ended first, so that these are lower bounds. */
  readonly isOver: boolean;
}

export interface FlowFigures extends FlowResult {
  readonly mayLose: boolean;
  readonly deadlineMs: number | null;
  /** Its bodies' part of what the reservations leave of the thinnest link, if it is best-effort. */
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
  readonly faults: readonly Struck[];
  readonly effects: readonly Effect[];
  readonly recoveries: readonly Recovered[];
  /** Messages that arrived only once the faults had been undone. */
  readonly arrivedAfterMending: number;
  readonly brokers: readonly (Use & {
    readonly startUpMs: number | null;
    readonly sentBytesPerSecond: number | null;
  })[];
  readonly generators: readonly Use[];
  readonly visitors: VisitorCounts;
}

const lengthOf = ({ fromMs, toMs }: Spell): number => toMs - fromMs;

function eventsOf(faults: readonly Struck[]): { event: string; atMs: number }[] {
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
  faults: readonly Struck[],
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
      // A pause starts at the last message before it, which can be somewhat ahead of its cause.
      const aheadMs = leastPauseMs(variant.flows[at] as Flow) + TOGETHER_MS;
      const isOurs = ({ fromMs, toMs }: Spell): boolean => {
        const onsetMs = Math.min(fromMs + aheadMs, toMs);
        return onsetMs >= atMs && onsetMs < untilMs;
      };
      const longest = (role: ClientResult['role']): Spell | undefined => {
        const asked = clients.filter((client) => client.role === role && isUp(client));
        const ours = asked.flatMap(({ pauses }) => pauses).filter(isOurs);
        return asked.length === 0
          ? undefined
          : ours.reduce((a, b) => (lengthOf(b) > lengthOf(a) ? b : a), NO_PAUSE);
      };
      const [deliveries, confirms] = [
        longest('consumer'),
        variant.flows[at]?.confirm ? longest('publisher') : undefined,
      ];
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

export function problemsOf(flow: FlowFigures, faults: readonly Struck[], isOigy: boolean): string[] {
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
