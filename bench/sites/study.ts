/** Runs the chosen cases, and makes one table of their figures. A figure that misses its target fails the run. */
import { availableParallelism } from 'node:os';
import { messageOf, SetupError } from '../../runtime/index.ts';
import { chosen, type Options } from '../options.ts';
import { formatNumber, type Report, tableOf } from '../report/index.ts';
import { checkOverrides } from '../scenario/index.ts';
import { unlessStopped } from '../wait.ts';
import { COSTS, hasMosquitto } from './costs.ts';
import { checkMachine } from './network.ts';
import { OUTAGES } from './outages.ts';
import { RESTARTS } from './restarts.ts';
import { THIN_LINKS } from './thin-links.ts';
import { type Case, type Figure, PATIENCE_MS, type Target, Trial } from './trial.ts';

const CASES = [...COSTS, ...THIN_LINKS, ...OUTAGES, ...RESTARTS];
/** Most cases only wait, so several share a processor. */
const CASES_PER_PROCESSOR = 3;

interface Outcome {
  readonly figures: readonly Figure[];
  readonly problems: readonly string[];
}

function isMet({ value, under, atMost, atLeast }: Figure): boolean {
  if (under !== undefined) return value < under;
  if (atMost !== undefined) return value <= atMost;
  return atLeast === undefined || value >= atLeast;
}

function targetText({ under, atMost, atLeast }: Target): string {
  if (under !== undefined) return `under ${formatNumber(under)}`;
  if (atMost !== undefined) return `at most ${formatNumber(atMost)}`;
  return atLeast === undefined ? '' : `at least ${formatNumber(atLeast)}`;
}

async function runCase(subject: Case, options: Options): Promise<Outcome> {
  const trial = new Trial(subject, options);
  const problems: string[] = [];
  const giveUp = async (): Promise<never> => {
    await trial.sleep(5 * (trial.durationMs + PATIENCE_MS));
    throw new Error('a client waited for an answer that never came');
  };
  trial.say('started');
  try {
    await unlessStopped(Promise.race([subject.run(trial), giveUp()]), options.stop);
  } catch (error) {
    problems.push(`${subject.name}: ${messageOf(error)}`);
    trial.say(messageOf(error));
  } finally {
    await trial.end();
  }
  for (const figure of trial.figures) {
    const text = `${figure.measure}: ${formatNumber(figure.value)}`;
    trial.say(text);
    if (!isMet(figure)) problems.push(`${subject.name}: ${text}, and should be ${targetText(figure)}`);
  }
  return { figures: trial.figures, problems };
}

function casesOf(options: Options): Case[] {
  const cases = chosen(CASES, options.only);
  if (hasMosquitto() || !cases.some(({ name }) => name.endsWith('-mosquitto'))) return cases;
  const missing = 'Mosquitto needs the packages mosquitto and mosquitto-clients';
  if (options.only.length > 0) throw new SetupError(missing);
  options.screen.write(`${missing}, so its cases are left out\n`);
  return cases.filter(({ name }) => !name.endsWith('-mosquitto'));
}

async function measureSites(options: Options): Promise<Report> {
  if (options.simulate || options.againstRabbitMq || options.urls.length > 0 || options.runs !== undefined)
    throw new SetupError(
      'sites starts its own brokers, once: it takes no --simulate, --against, --url or --runs',
    );
  checkOverrides(options);
  const cases = casesOf(options);
  checkMachine();
  const outcomes = new Map<Case, Outcome>();
  const work = async (waiting: Case[]): Promise<void> => {
    for (let next = waiting.shift(); next !== undefined; next = waiting.shift())
      outcomes.set(next, await unlessStopped(runCase(next, options), options.stop));
  };
  const shared = cases.filter(({ runsAlone }) => !runsAlone).sort((a, b) => b.durationMs - a.durationMs);
  await Promise.all(Array.from({ length: CASES_PER_PROCESSOR * availableParallelism() }, () => work(shared)));
  await work(cases.filter(({ runsAlone }) => runsAlone));

  const figures = cases.flatMap((each) => outcomes.get(each)?.figures ?? []);
  const rows = figures.map((each) => [each.case, each.measure, formatNumber(each.value), targetText(each)]);
  return {
    title: sites.title,
    tables:
      rows.length === 0
        ? []
        : [
            tableOf(
              "Bytes are counted on the uplink's interface, both ways",
              ['Case', 'Measure', 'Value', 'Target'],
              rows,
              2,
            ),
          ],
    runs: [],
    problems: cases.flatMap((each) => outcomes.get(each)?.problems ?? []),
    figures,
  };
}

export const sites = {
  title: 'Sites behind thin and broken links, in network namespaces. Needs root.',
  run: measureSites,
};
