/**
 * Exports and imports everything that is declared, as one document in the form of RabbitMQ's definitions.json. The code
 * for each direction is loaded on first use.
 */
import { parseDefinitions } from '../../exact-numbers.ts';
import { ok, type Route } from '../../route.ts';
import type { ApiExtension } from '../extension.ts';
import type { Parts } from '../parts.ts';
import { perVhost } from '../scope.ts';

export type { ImportReport } from './report.ts';

const path = '/api/definitions';
const IMPORT = { method: 'POST', path, largestBodyBytes: 32 * 1024 * 1024, parse: parseDefinitions } as const;

export function definitionRoutes(parts: Parts, features: readonly ApiExtension[]): Route[] {
  return [
    ...perVhost(parts, { method: 'GET', path }, async ({ user }, _, only) =>
      ok((await import('./export.ts')).exportDefinitions(parts, features, user, only)),
    ),
    ...perVhost(parts, IMPORT, async ({ user, body }, _, only) =>
      ok(await (await import('./import.ts')).importDefinitions(parts.core, features, user, body, only)),
    ),
  ];
}
