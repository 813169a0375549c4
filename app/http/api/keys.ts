/** The routes that decide which brokers get into the federation: invitations, key rotation and shut-outs. */
import type { Member } from '../../../topology/index.ts';
import { HttpError, ok, type Reply, type Route, routesFor } from '../route.ts';
import { bodies, type Parts } from './parts.ts';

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

export function keyRoutes(parts: Parts): Route[] {
  return routesFor('administrators', {
    'POST /api/invitations': async ({ body }) => {
      const validMs = (await bodies()).validMsIn(body);
      return { status: 201, body: { token: parts.keys.invite(validMs), valid_ms: validMs } };
    },
    'POST /api/rotate-key': () => rotate(parts, []),
    'POST /api/shut-out': async ({ body }) => rotate(parts, (await bodies()).namesIn(body)),
  });
}
