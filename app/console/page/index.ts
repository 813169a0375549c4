/** The console's page, which runs in the browser and starts in main.tsx. This index exports what features' views use. */
export { call, path } from './api.ts';
export * from './format.ts';
export { useAction, usePoll } from './hooks.ts';
export * from './parts/index.ts';
export type { Arguments, Binding, Placed } from './rows.ts';
export type { Section, ViewProps } from './section.ts';
