/** Retention's part in a broker. It all happens in the core, so there are no routes or metrics. */
import type { Plugin } from '../../app/feature/index.ts';
import { claims } from './claims.ts';

export const plugin: Plugin = { claims };
