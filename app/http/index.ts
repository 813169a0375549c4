/**
 * The HTTP API. This index exports what a route is written with, and loads no broker. `server/` serves routes, and
 * `api/` holds the broker's own. `bodies/` checks what they are sent, `json/` converts tables and messages, and
 * `rows/` has the types of their answers.
 */
export { parseDefinitions, parseExactly, spellingOf } from './exact-numbers.ts';
export * from './route.ts';
export type { Freshness } from './rows/index.ts';
