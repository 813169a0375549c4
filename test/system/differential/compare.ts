import { isDeepStrictEqual } from 'node:util';
import { poll } from '../../../bench/wait.ts';
import type { Reference } from './reference.ts';
import { fixedScript, type Script } from './script.ts';
import { type Count, linesOf, Stage, type Step } from './stage.ts';
import { View } from './view.ts';
import { describe } from './wire.ts';

/** How long oigy has to arrive at RabbitMQ's state. Only a failing run waits this long. */
const PATIENCE_MS = 15_000;
/** The run has failed by then, so haste can only spoil the example. */
const SHRINKING_PATIENCE_MS = 200;
const SHRINKING_MS = 40_000;

/** A step as it was chosen and as it was sent, with all that RabbitMQ said to it. */
export interface Recorded {
  readonly step: Step;
  readonly sent: Step;
  readonly lines: readonly string[];
  /** How many queues a message can pass through. */
  readonly hops: number;
}

export interface Mismatch {
  /** It ends with the step that differs. */
  readonly recording: readonly Recorded[];
  readonly lines: readonly string[];
}

function withTags({ channel, calls }: Step, view: View): Step {
  const { held } = view.channel(channel);
  const tagged = calls.map(({ nth, ...call }) =>
    nth === undefined ? call : { method: call.method, tag: held[nth % held.length] ?? 99, ...call },
  );
  return { channel, calls: tagged };
}

export async function record(reference: Reference, script: Script): Promise<Recorded[]> {
  const stage = new Stage([reference.port]);
  const view = new View();
  const recording: Recorded[] = [];
  try {
    for (const step of script(view)) {
      const sent = withTags(step, view);
      await stage.perform(sent);
      await reference.idle();
      const counts = await stage.census();
      const heard = stage.collect();
      stage.forgetMissing(counts);
      view.learn(sent, heard, counts);
      const dying = Array.from(view.queues.keys()).some((queue) => view.deadLetters(queue));
      recording.push({ step, sent, lines: linesOf(heard, counts), hops: dying ? 3 : 1 });
    }
  } finally {
    await stage.clear();
    await reference.idle();
  }
  return recording;
}

/**
 * In oigy a passive declare follows all that its broker has sent to the queue, and its answer follows all that
 * the queue has sent back. So each census takes what is under way one queue further.
 */
async function settle(stage: Stage, { lines: expected, hops }: Recorded, patienceMs: number) {
  let counts: Count[] = [];
  let lines: string[] = [];
  const arrived = async () => {
    counts = await stage.census();
    lines = linesOf(stage.collect(), counts);
    return isDeepStrictEqual(lines, expected);
  };
  for (let hop = 1; hop < hops; hop++) await stage.census();
  await poll(arrived, patienceMs);
  stage.forgetMissing(counts);
  return lines;
}

export async function replay(
  ports: readonly number[],
  recording: readonly Recorded[],
  patienceMs = PATIENCE_MS,
) {
  const stage = new Stage(ports);
  try {
    for (const [index, recorded] of recording.entries()) {
      const lines = await stage.perform(recorded.sent).then(
        () => settle(stage, recorded, patienceMs),
        (error: Error) => [error.message],
      );
      if (!isDeepStrictEqual(lines, recorded.lines))
        return { recording: recording.slice(0, index + 1), lines };
    }
    return undefined;
  } finally {
    await stage.clear();
  }
}

/** Drops steps, many at first and then one at a time, for as long as the same last step differs. */
export async function shrink(
  reference: Reference,
  ports: readonly number[],
  found: Mismatch,
  scriptOf = fixedScript,
): Promise<Mismatch> {
  const deadlineMs = performance.now() + SHRINKING_MS;
  const last = found.recording.at(-1)!.step;
  let best = found;
  for (let size = Math.ceil(found.recording.length / 4); size > 0; size >>= 1) {
    for (let end = best.recording.length - 1; end > 0 && performance.now() < deadlineMs; end -= size) {
      const kept = best.recording.filter((_, index) => index < end - size || index >= end);
      const recording = await record(reference, scriptOf(kept.map(({ step }) => step)));
      const mismatch = await replay(ports, recording, SHRINKING_PATIENCE_MS);
      if (mismatch?.recording.at(-1)!.step === last) best = mismatch;
      end = Math.min(end, best.recording.length - 1 + size);
    }
  }
  return best;
}

/** `>` is sent, `<` is heard, and `=` is the state of a queue or exchange, shown when it changes. */
export function transcript({ recording, lines }: Mismatch): string {
  const out: string[] = [];
  let before: readonly string[] = [];
  for (const [index, { sent, lines: expected }] of recording.entries()) {
    out.push(...sent.calls.map((call) => `${sent.channel} > ${describe(call)}`));
    const news = (side: readonly string[], other = side) =>
      side.filter((line) => !line.startsWith('   =') || !before.includes(line) || !other.includes(line));
    if (index < recording.length - 1) out.push(...news(expected));
    else out.push('RabbitMQ:', ...news(expected, lines), 'oigy:', ...news(lines, expected));
    before = expected;
  }
  return out.join('\n');
}
