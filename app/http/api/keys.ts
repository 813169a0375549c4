/** The routes that decide which brokers get into the federation: invitations, key rotation and shut-outs. */
import * as v from 'valibot';
import type { Member } from '../../../topology/index.ts';
import type { Parts } from './parts.ts';
import { type Call, HttpError, ok, type Reply, type Route, routesFor } from '../route.ts';

const USUAL_VALID_MS = 10 * 60_000;
const VALID_MS = v.pipe(v.number(), v.gtValue(0), v.maxValue(24 * 3600_000));

function invite({ keys }: Parts, { body }: Call): Reply {
  const { valid_ms: validMs = USUAL_VALID_MS } = body;
  if (!v.is(VALID_MS, validMs))
    throw new HttpError(400, `an invitation is valid for more than 0 ms, and at most 24 h (valid_ms)`);
  return { status: 201, body: { token: keys.invite(validMs), valid_ms: validMs } };
}

function toShutOut({ keys, topology }: Parts, name: string): Member[] {
  const all = keys.known().filter((each) => each.name === name || each.id === name);
  const members = all.filter(({ id }) => !topology.isForgotten(id));
  if (all.length === 0) throw new HttpError(404, `there is no broker named ${name}`);
  if (members.length > 1) {
    const ids = members.map(({ id }) => id).join(', ');
    throw new HttpError(409, `several brokers are named ${name}: give one of the ids ${ids}`);
  }
  if (members[0]?.id === topology.self.id)
    throw new HttpError(409, `${name} can't shut itself out: ask another broker`);
  return all;
}

async function rotate(parts: Parts, names: readonly string[]): Promise<Reply> {
  const out = names.flatMap((name) => toShutOut(parts, name));
  const { told, away } = await parts.keys.rotate(out.map(({ id }) => id));
  const namesOf = (members: Member[]): string[] => members.map(({ name }) => name).sort();
  return ok({ told: namesOf(told), away: namesOf(away), shut_out: [...new Set(namesOf(out))] });
}

function namesIn({ body: { names } }: Call): string[] {
  if (v.is(v.pipe(v.array(v.string()), v.nonEmpty()), names)) return names;
  throw new HttpError(400, 'names must list the brokers to shut out');
}

export function keyRoutes(parts: Parts): Route[] {
  return routesFor('administrators', {
    'POST /api/invitations': (call) => invite(parts, call),
    'POST /api/rotate-key': () => rotate(parts, []),
    'POST /api/shut-out': (call) => rotate(parts, namesIn(call)),
  });
}
