/** Prints the demo's narration. Every name and figure in it comes from the run. */
import type { BrokerProcess, WorkloadReport } from '../../bench/index.ts';
import type { RecoveryRecord } from '../../recovery/index.ts';
import { paint, say } from '../cli/output/index.ts';

const CAUSES = {
  closed: 'the link closed',
  silent: 'the link fell silent',
  unreachable: 'no route was left',
} as const;

const together = new Intl.ListFormat('en');

export function count(value: number): string {
  return Math.round(value).toLocaleString('en');
}

export function broker(name: string): string {
  return paint('cyan', name);
}

export function heading(text: string): void {
  say(`\n${paint('bold', text)}`);
}

export function line(text = ''): void {
  say(text === '' ? '' : `   ${text}`);
}

function step(atMs: number, text: string): void {
  line(`${paint('gray', `${count(atMs).padStart(4)} ms`)}  ${text}`);
}

export function tellRecovery(record: RecoveryRecord): void {
  const { evidence, phases_ms: phases, winner } = record;
  const failed = broker(record.failed);
  const checkedMs = phases.wait + phases.check;
  step(0, `${broker(evidence.noticed_by)} noticed that ${failed} was gone: ${CAUSES[evidence.cause]}.`);
  const probers = together.format(evidence.probes.map(({ from }) => broker(from)));
  if (probers !== '') step(checkedMs, `Only a cut link? No: ${probers} probed ${failed} and got no answer.`);
  for (const { proposer, score, candidates } of record.proposals) {
    const homes = together.format(
      candidates.filter((each) => each.move_count > 0).map((each) => broker(each.broker)),
    );
    line(
      `${' '.repeat(9)}${broker(proposer)} proposed ${homes} as the new home, with a score of ${score.toFixed(1)}.`,
    );
  }
  const ruledMs = checkedMs + phases.planning + phases.arbitration;
  const choice = winner === record.arbitrator ? 'its own proposal' : `${broker(winner)}'s proposal`;
  step(
    ruledMs,
    `${broker(record.arbitrator)} arbitrated, as first in ${failed}'s chain, and accepted ${choice}.`,
  );
  for (const { entity, to, has_data: hasData } of record.moves) {
    const why = hasData ? ', which had the second copy' : '';
    step(ruledMs + phases.execution, `${broker(winner)} moved ${entity} to ${broker(to)}${why}.`);
  }
}

/** Lists each guarantee that the clients' report shows to be broken. */
export function brokenPromises(report: WorkloadReport): string[] {
  const counts = {
    'confirmed messages were lost': report.lost,
    'messages were never confirmed': report.sent - report.confirmed,
    'messages came out of order': report.reordered,
    'messages were damaged': report.corrupt,
    'duplicates were not flagged': report.unflaggedDuplicates,
  };
  const wrong = Object.entries(counts).filter(([, times]) => times > 0);
  return [...wrong.map(([what, times]) => `${count(times)} ${what}`), ...report.dropped];
}

export function tellLedger(report: WorkloadReport): void {
  const row = (name: string, value: number, note = ''): void =>
    line(`${name.padEnd(16)}${count(value).padStart(6)}${note === '' ? '' : paint('gray', `   ${note}`)}`);
  row('confirmed', report.confirmed);
  row('delivered', report.delivered);
  row('lost', report.lost);
  row('out of order', report.reordered);
  const flagged = report.duplicates - report.unflaggedDuplicates;
  row(
    'duplicates',
    report.duplicates,
    report.duplicates > 0 ? `${count(flagged)} flagged as redelivered` : '',
  );
  line();
  const broken = brokenPromises(report);
  if (broken.length === 0) line(paint('green', 'Nothing was lost, and neither client had to reconnect.'));
  for (const promise of broken) line(paint('red', `FAILED: ${promise}.`));
}

export function tellInvitation(brokers: readonly BrokerProcess[], consoleUrl: string): void {
  heading('Your turn');
  line(`Open the console at ${paint('bold', consoleUrl)} and log in as guest, password guest.`);
  line('Its buttons kill and restart brokers, and cut and heal links.');
  line();
  line('Any AMQP 0-9-1 or 1.0 client can use any of the three.');
  line();
  for (const { name, amqpUrl, httpUrl, pid } of brokers)
    line(`${broker(name)}  ${amqpUrl}   ${httpUrl}/api/queues   ${paint('gray', `pid ${pid}`)}`);
  line();
  line('Ctrl-C stops the brokers and removes their data.');
}
