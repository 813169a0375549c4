/** The content topics' part in a broker: their exchange type, and the HTTP route that lists them. */
import type { Plugin } from '../../app/feature/index.ts';
import { claims } from './claims.ts';
import { topicRoutes } from './routes.ts';

export const plugin: Plugin = { claims, start: (parts) => ({ routes: topicRoutes(parts) }) };
