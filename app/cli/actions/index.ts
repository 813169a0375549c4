/** What the built-in commands do. Each file is loaded only when one of its commands, declared in ../commands, runs. */
import { actionsOf } from '../declare/index.ts';

export const access = actionsOf(() => import('./access.ts'));
export const backups = actionsOf(() => import('./backups.ts'));
export const bench = actionsOf(() => import('./bench.ts'));
export const consume = actionsOf(() => import('./consume.ts'));
export const definitions = actionsOf(() => import('./definitions.ts'));
export const entities = actionsOf(() => import('./entities.ts'));
export const membership = actionsOf(() => import('./membership.ts'));
export const publish = actionsOf(() => import('./publish.ts'));
export const setup = actionsOf(() => import('./setup.ts'));
export const status = actionsOf(() => import('./status.ts'));
export const views = actionsOf(() => import('./views.ts'));
