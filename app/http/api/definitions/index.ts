/**
 * Exports and imports everything that is declared, as one document in the form of RabbitMQ's definitions.json. The code
 * for each direction is loaded on first use.
 */
import { parseDefinitions } from '../../exact-numbers.ts';
import { ok, type Route, routesFor } from '../../route.ts';
import type { ApiExtension } from '../extension.ts';
import type { Parts } from '../parts.ts';
import { perVhost } from '../scope.ts';

export type { ImportReport } from './report.ts';

const LARGEST_FILE_BYTES = 32 * 1024 * 1024;

export function definitionRoutes(parts: Parts, features: readonly ApiExtension[]): Route[] {
  return routesFor('administrators', {
    ...perVhost(parts, 'GET /api/definitions', async ({ user }, _, only) =>
      ok((await import('./export.ts')).exportDefinitions(parts, features, user, only)),
    ),
    ...perVhost(parts, 'POST /api/definitions', async ({ user, body }, _, only) =>
      ok(await (await import('./import.ts')).importDefinitions(parts.core, features, user, body, only)),
    ),
  }).map((route) => ({ ...route, largestBodyBytes: LARGEST_FILE_BYTES, parse: parseDefinitions }));
}
