/** Presents the results of runs: progress on the terminal, tables as text, JSON, and an HTML page with plots. */
export * from './figures.ts';
export { htmlOf } from './html.ts';
export { panels } from './plot.ts';
export { Progress, type Screen } from './progress.ts';
export { describeMachine, jsonOf, problemsIn, type Report, textOf, titleOf } from './report.ts';
export { formatNumber, median, summary, tableOf } from './table.ts';
export { tablesOf } from './tables.ts';
