import { notesOn, type Report, titleOf } from './report.ts';
import type { RunResult } from '../run/index.ts';
import { escaped } from './plot.ts';
import { percentilePlot, plotsOf } from './run-plots.ts';
import type { Table } from './table.ts';

/** With more curves than this, each run gets its own plot of percentiles. */
const MAX_CURVES = 8;

const STYLE = `
body{margin:0;background:#f5f7fa;color:#1f2933;font:15px/1.5 system-ui,sans-serif}
main{max-width:1040px;margin:auto;padding:28px 16px}
h1{font-size:25px;line-height:1.25;margin:0 0 4px}h2{font-size:18px;margin:0 0 8px}
p{margin:0;color:#616e7c}
section,details{background:#fff;border:1px solid #e4e7eb;border-radius:8px;padding:16px 20px;margin:16px 0}
summary{font-size:18px;font-weight:600;cursor:pointer}
.verdict{margin:16px 0;padding:10px 16px;border-radius:8px;font-weight:600;background:#e3f9e5;color:#0e5814}
.failed{background:#ffe3e3;color:#8a041a}
.wide{overflow-x:auto}.wide+.wide{margin-top:18px}
table{border-collapse:collapse;width:100%;font-size:13.5px;font-variant-numeric:tabular-nums}
caption{text-align:left;font-weight:600;font-size:15px;padding-bottom:2px}
th,td{padding:4px 10px;text-align:right;border-bottom:1px solid #e4e7eb}td{white-space:nowrap}
th{color:#616e7c;font-weight:500;vertical-align:bottom}
.key{text-align:left}tr>:first-child{padding-left:0}tr>:last-child{padding-right:0}
svg{display:block;width:100%;height:auto;margin-top:10px}
.wide>svg{min-width:720px}
.thirds{display:grid;grid-template-columns:repeat(auto-fit,minmax(260px,1fr))}
pre{overflow-x:auto;font-size:13px;margin:8px 0 0}`;

function tableHtml({ title, headings, rows, keyColumns }: Table): string {
  const row = (tag: string, cells: readonly string[]): string =>
    `<tr>${cells.map((cell, at) => `<${tag}${at < keyColumns ? ' class="key"' : ''}>${escaped(cell)}</${tag}>`).join('')}</tr>`;
  return `<table><caption>${escaped(title)}</caption>${row('th', headings)}${rows.map((cells) => row('td', cells)).join('\n')}</table>`;
}

const blocks = (parts: readonly (string | undefined)[]): string =>
  parts.flatMap((part) => (part === undefined ? [] : `<div class="wide">${part}</div>`)).join('\n');

/** The page of `oigy bench --html`. It is self-contained and runs no script. */
export function htmlOf(
  { title, tables, runs, problems, source, plots = [] }: Report,
  machine: string,
): string {
  const turnOf = (run: RunResult): number =>
    runs.filter((each) => titleOf(each) === titleOf(run)).indexOf(run) + 1;
  const firsts = runs.filter((run) => turnOf(run) === 1);
  const together = firsts.flatMap(({ flows }) => flows).length <= MAX_CURVES;
  const hasTargets = new Set(runs.map(({ target }) => target)).size > 1;
  const nameOf = (run: RunResult): string => (hasTargets ? titleOf(run) : run.variant);
  const overview = [...plots, together ? percentilePlot(firsts, nameOf) : undefined].filter(
    (plot) => plot !== undefined,
  );
  const runHtml = (run: RunResult): string => {
    const heading = `${titleOf(run)}${firsts.length < runs.length ? `, run ${turnOf(run)}` : ''}${run.problems.length > 0 ? ': failed' : ''}`;
    const own = [
      ...plotsOf(run),
      together && turnOf(run) === 1 ? undefined : percentilePlot([run], () => ''),
    ];
    return `<details${turnOf(run) === 1 || run.problems.length > 0 ? ' open' : ''}><summary>${escaped(heading)}</summary>${blocks(own)}</details>`;
  };
  // With a single run, its plots come first. With several, the tables that compare them do.
  const isShort = runs.length === 1;
  const verdicts = problems.map((problem) => `<div class="verdict failed">${escaped(problem)}</div>`);
  return `<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width,initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>oigy bench: ${escaped(title)}</title><style>${STYLE}</style>
<main><h1>${escaped(title)}</h1><p>oigy bench, on ${escaped(machine)}</p>
${verdicts.join('\n') || (runs.length > 0 ? '<div class="verdict">Nothing was lost.</div>' : '')}
${notesOn(runs)
  .map((note) => `<p>${escaped(note)}</p>`)
  .join('')}
${isShort ? runs.map(runHtml).join('\n') : ''}
<section>${blocks(tables.map(tableHtml))}</section>
${overview.length > 0 ? `<section>${blocks(overview)}</section>` : ''}
${isShort ? '' : runs.map(runHtml).join('\n')}
${source === undefined ? '' : `<details><summary>The scenario</summary><pre>${escaped(source)}</pre></details>`}
</main></html>
`;
}
