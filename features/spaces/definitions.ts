/** The tuple spaces' part in a broker: their claims in the core, and their HTTP routes. */
import type { Plugin } from '../../app/feature/index.ts';
import { claims } from './claims.ts';
import { spaceRoutes } from './routes.ts';

export const plugin: Plugin = { claims, start: (parts) => ({ routes: spaceRoutes(parts) }) };
