/**
 * The HTTP API. This index exports what a route is written with, and loads no broker. `server/` serves routes, `json/`
 * converts between JSON and the broker's types, and `api/` holds the broker's own routes.
 */
export { parseDefinitions, parseExactly, spellingOf } from './exact-numbers.ts';
export * from './route.ts';
