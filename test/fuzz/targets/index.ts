/** Every target, with the number of cases that `npm test` runs. */
import type { Round } from '../target.ts';

const target = (quickCases: number, load: () => Promise<Round>) => ({ quickCases, load });

export const TARGETS = {
  amqp091: target(400, async () => (await import('./amqp091.ts')).overStub),
  'amqp091-broker': target(100, async () => (await import('./amqp091.ts')).overBroker),
  'amqp10-gate': target(1500, async () => (await import('./amqp10.ts')).gate),
  'amqp10-broker': target(100, async () => (await import('./amqp10.ts')).overBroker),
  messages: target(1500, async () => (await import('./messages.ts')).messages),
  'link-frames': target(2000, async () => (await import('./links.ts')).linkFrames()),
  members: target(300, async () => (await import('./links.ts')).members),
  trunks: target(500, async () => (await import('./trunks.ts')).trunks),
  segments: target(1500, async () => (await import('./store.ts')).segments()),
  store: target(100, async () => (await import('./store.ts')).store()),
  selectors: target(1000, async () => (await import('./content.ts')).selectors),
  xml: target(1000, async () => (await import('./content.ts')).xml),
  xpath: target(1000, async () => (await import('./content.ts')).xpath),
  jsonpath: target(1000, async () => (await import('./content.ts')).jsonpath),
  tuples: target(1000, async () => (await import('./tuples.ts')).tuples),
  settings: target(400, async () => (await import('./files.ts')).settings),
  scenarios: target(400, async () => (await import('./files.ts')).scenarios),
};

const faulty = (fault: () => unknown) =>
  target(100, async () => (random, tally) => (random.below(20) === 0 ? (fault() as void) : tally('taken')));

/** One for each kind of failure that the harness has to notice. */
export const FAULTY = {
  'faulty-throw': faulty(() => JSON.parse('')),
  'faulty-buffer': faulty(() => void Buffer.allocUnsafe(2 ** 30)),
  'faulty-wait': faulty(() => new Promise(() => {})),
  'faulty-loop': faulty(() => {
    for (;;);
  }),
  'faulty-heap': faulty(() => {
    for (const kept = []; ; ) kept.push(Array.from<number>({ length: 0 }).concat(Array(100_000)));
  }),
};
