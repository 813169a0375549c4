/** Everything that is declared, as one document in the form of RabbitMQ's definitions.json. */
import { parseDefinitions } from '../../exact-numbers.ts';
import type { Parts } from '../parts.ts';
import { ok, type Route } from '../../route.ts';
import { checkVhost } from '../scope.ts';

const LARGEST_FILE_BYTES = 32 * 1024 * 1024;

export function definitionRoutes(parts: Parts): Route[] {
  const read: Route['handle'] = async ({ user }, vhost?: string) => {
    if (vhost !== undefined) checkVhost(parts, user, vhost);
    return ok((await import('./export.ts')).exportDefinitions(parts, user, vhost));
  };
  const write: Route['handle'] = async ({ user, body }, vhost?: string) => {
    if (vhost !== undefined) checkVhost(parts, user, vhost);
    return ok(await (await import('./import.ts')).importDefinitions(parts, user, body, vhost));
  };
  return ['/api/definitions', '/api/definitions/*'].flatMap((path): Route[] => [
    { method: 'GET', path, handle: read },
    { method: 'POST', path, largestBodyBytes: LARGEST_FILE_BYTES, parse: parseDefinitions, handle: write },
  ]);
}
export type { ImportReport } from './report.ts';
