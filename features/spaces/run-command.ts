/** What `oigy spaces` does: each subcommand is an operation on a tuple space, through a broker's HTTP API. */
import { randomUUID } from 'node:crypto';
import { constants } from 'node:os';
import { messageOf, SetupError, whyRounded } from '../../runtime/index.ts';
import { durationNamed } from '../../app/settings/index.ts';
import type { RemoteFlags } from '../../app/cli/declare/index.ts';
import {
  complain,
  counted,
  interrupted,
  jsonText,
  say,
  show,
  showTable,
  tell,
  written,
} from '../../app/cli/output/index.ts';
import { path, printList, Refusal, remoteOf } from '../../app/cli/remote/index.ts';

interface SpaceFlags extends RemoteFlags {
  readonly vhost?: string;
  readonly wait?: string;
  readonly ttl?: string;
  readonly limit?: string;
  readonly on?: string;
  readonly requestId?: string;
}

interface Row {
  readonly name: string;
  readonly vhost: string;
  readonly tuples: number | null;
  readonly node: string;
  readonly members: readonly string[];
}

interface Answer {
  readonly tuple?: unknown[] | null;
  readonly tuples?: unknown[];
  readonly truncated?: boolean;
  readonly count?: number;
  readonly events?: { readonly type: string; readonly tuple: unknown[] }[];
  readonly cursor?: string;
  readonly missed?: boolean;
}

type Call = (op: string, body: object) => Promise<Answer>;

/** The longest wait that a broker accepts in one request. A longer `--wait` repeats the request. */
const ROUND_MS = 60_000;
const NO_MATCH = 2;
/** As in a shell, a signal's number is added to this for the exit status. */
const KILLED = 128;
const UNAVAILABLE = 503;

/** Whether the broker may have carried out a request that failed with this error. */
function mayHaveActed(error: unknown): boolean {
  if (error instanceof Refusal) return error.status === UNAVAILABLE;
  return !/ECONNREFUSED|ENOTFOUND/.test(messageOf(error));
}

function json(what: string, text: string | undefined): unknown {
  const finite = (_key: string, value: unknown): unknown => {
    if (typeof value === 'number' && !Number.isFinite(value)) throw new RangeError('a number is too large');
    return value;
  };
  if (text === undefined) return undefined;
  let value: unknown;
  try {
    value = JSON.parse(text, finite);
  } catch (error) {
    const example = `'["job", 1]'`;
    throw new SetupError(
      `the ${what} is not JSON (${(error as Error).message}): quote it whole, as in ${example}`,
    );
  }
  const rounding = whyRounded(text);
  if (rounding !== undefined) throw new SetupError(`in the ${what}, ${rounding}`);
  return value;
}

function optionsOf({ ttl, limit, requestId }: SpaceFlags): object {
  if (limit !== undefined && !/^\d+$/.test(limit)) throw new SetupError('--limit must be a whole number');
  const ttlMs = ttl === undefined ? undefined : durationNamed('--ttl', ttl);
  return { ttlMs, limit: limit === undefined ? undefined : Number(limit), requestId };
}

async function spaceAt(name: string, flags: SpaceFlags): Promise<Call> {
  const remote = await remoteOf(flags);
  return (op, body) => remote.call('POST', path`/api/spaces/${name}/${op}?vhost=${flags.vhost ?? '/'}`, body);
}

export async function list(flags: SpaceFlags): Promise<void> {
  await printList<Row>(flags, '/api/spaces', (rows) => {
    showTable(
      flags,
      rows,
      {
        vhost: ({ vhost }) => vhost,
        name: ({ name }) => name,
        tuples: ({ tuples }) => tuples,
        home: ({ node }) => node,
        holders: ({ members }) => members,
      },
      'There are no spaces. The first write creates one.',
    );
  });
}

export async function write(name: string, texts: readonly string[], flags: SpaceFlags): Promise<void> {
  const tuples = texts.map((text) => json('tuple', text));
  const body = { ...(tuples.length === 1 ? { tuple: tuples[0] } : { tuples }), ...optionsOf(flags) };
  const answer = await (await spaceAt(name, flags))('write', body);
  tell(flags, answer, `Wrote ${counted(tuples.length, 'tuple')} to ${name}.`);
}

async function find(call: Call, op: string, body: object, waitMs: number): Promise<Answer> {
  const untilMs = performance.now() + waitMs;
  let answer: Answer;
  do {
    const leftMs = Math.min(Math.ceil(untilMs - performance.now()), ROUND_MS);
    answer = await call(op, { ...body, waitMs: leftMs > 0 ? leftMs : undefined });
  } while (!(answer.tuple || answer.count || answer.tuples?.length) && performance.now() < untilMs);
  return answer;
}

/** Takes a tuple, and puts it back if it isn't printed: after a signal, a lost answer or a failed write. */
async function take(call: Call, fields: object, waitMs: number, flags: SpaceFlags): Promise<number> {
  const body = { ...fields, requestId: randomUUID() };
  const cancel = (): Promise<unknown> =>
    call('cancel', body).catch((error: unknown) => {
      const advice = `repeat the command with --request-id ${body.requestId} to get it`;
      complain(`a tuple may have been taken, and couldn't be put back (${messageOf(error)}): ${advice}`);
    });
  try {
    const outcome = await Promise.race([interrupted(), find(call, 'take', body, waitMs)]);
    if (typeof outcome === 'string') {
      await cancel();
      return KILLED + constants.signals[outcome];
    }
    if (flags.json) await written(`${jsonText(outcome, 2)}\n`);
    else if (outcome.tuple) await written(`${jsonText(outcome.tuple)}\n`);
    return outcome.tuple ? 0 : NO_MATCH;
  } catch (error) {
    if (mayHaveActed(error)) await cancel();
    throw error;
  }
}

export function update(name: string, template: string, tuple: string, flags: SpaceFlags): Promise<number> {
  return search('update', name, template, flags, tuple);
}

/** Runs an operation that takes a template, and resolves with the exit status. Only `update` has a `replacement`. */
export async function search(
  op: string,
  name: string,
  template: string | undefined,
  flags: SpaceFlags,
  replacement?: string,
): Promise<number> {
  const body = {
    template: json('template', template),
    tuple: json('tuple', replacement),
    ...optionsOf(flags),
  };
  const { wait = '0s' } = flags;
  const waitMs = wait === 'forever' ? Infinity : durationNamed('--wait', wait);
  const call = await spaceAt(name, flags);
  // With the user's own request id, nothing is put back: repeating the command returns the same tuple.
  if (op === 'take' && flags.requestId === undefined) return take(call, body, waitMs, flags);
  const answer = await find(call, op, body, waitMs);
  const { tuple, tuples = tuple ? [tuple] : [], count, truncated } = answer;
  show(flags, answer, () => {
    for (const each of count === undefined ? tuples : [count]) say(jsonText(each));
    if (truncated && tuples.length !== Number(flags.limit))
      complain('more tuples match than fit into one answer');
  });
  return tuple === null ? NO_MATCH : 0;
}

/** Runs until the process is ended, or its output has no reader. */
export async function watch(name: string, template: string | undefined, flags: SpaceFlags): Promise<never> {
  const filter = { template: json('template', template), on: flags.on };
  const call = await spaceAt(name, flags);
  let page = await call('events', filter);
  if (process.stderr.isTTY) process.stderr.write('Watching, until Ctrl-C.\n');
  for (;;) {
    page = await call('events', { ...filter, cursor: page.cursor, waitMs: ROUND_MS });
    if (page.missed) await written(`${flags.json ? jsonText({ type: 'missed' }) : 'missed'}\n`);
    for (const event of page.events ?? [])
      await written(flags.json ? `${jsonText(event)}\n` : `${event.type} ${jsonText(event.tuple)}\n`);
  }
}
