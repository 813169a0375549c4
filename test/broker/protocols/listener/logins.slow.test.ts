/** On Linux all of 127.0.0.0/8 is this machine, which gives the clients different addresses. */
import { once } from 'node:events';
import { connect } from 'node:net';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { KeyedSemaphore } from '../../../../broker/core/access/keyed-semaphore.ts';
import { startScriptedBroker } from '../amqp091/scripted-broker.ts';
import { startRhea } from '../amqp10/clients.ts';
import { startTestBrokers } from '../../../support/brokers.ts';
import { connectAmqplib } from '../../../support/clients.ts';
import { ADMIN, addUser, call, opens, startOverWebSocket } from './clients.ts';

/** The broker's half second, less what a timer may be early by. Only lower bounds hold on a busy machine. */
const DELAY_MS = 480;
let broker;

beforeAll(async () => {
  [broker] = await startTestBrokers(1, ADMIN);
});

const overHttp = async (name, password, localAddress?) =>
  (await call(`${broker.httpUrl}/api/vhosts`, { auth: `${name}:${password}`, localAddress })).status === 200;
const over091 = (name, password, localAddress?) =>
  connectAmqplib(`amqp://${name}:${password}@127.0.0.1:${broker.amqpPort}`, { localAddress }).then(
    () => true,
    () => false,
  );
const over10 = (username, password) => opens(startRhea(broker, { username, password }));
const overWebSocket = (username, password) =>
  opens(startOverWebSocket(broker.httpUrl, { username, password }));

async function timed(attempts) {
  const started = performance.now();
  return { results: await Promise.all(attempts()), ms: performance.now() - started };
}

test('parallel guesses take turns, whichever protocols they come over', async () => {
  const logins = [overHttp, over091, over10, overWebSocket];
  const wrong = await timed(() => logins.map((logIn, index) => logIn('admin', `guess${index}`)));
  expect(wrong.results).toEqual([false, false, false, false]);
  expect(wrong.ms).toBeGreaterThan(4 * DELAY_MS);
  expect(await Promise.all(logins.map((logIn) => logIn('admin', 'secret')))).toEqual([
    true,
    true,
    true,
    true,
  ]);
});

test('guesses spread over many users are slowed too', async () => {
  const { ms } = await timed(() =>
    Array.from({ length: 9 }, (_, index) => overHttp(`user${index}`, 'guess')),
  );
  expect(ms).toBeGreaterThan(3 * DELAY_MS);
});

test('a right guess among wrong ones is not answered early', async () => {
  const { results, ms } = await timed(() => {
    const wrong = [1, 2, 3].map((index) => overHttp('admin', `guess${index}`));
    const right = Promise.race(wrong).then(() => overHttp('admin', 'secret'));
    return [right];
  });
  expect(results).toEqual([true]);
  expect(ms).toBeGreaterThan(3 * DELAY_MS);
});

test('guesses keep out neither the user at another address nor another user at theirs', async () => {
  await addUser(broker, 'victim', 'right');
  await addUser(broker, 'neighbour', 'right');
  const guesses = Array.from({ length: 200 }, (_, index) =>
    overHttp('victim', `guess${index}`, '127.0.0.2').catch(() => {}),
  );
  await Promise.race(guesses);
  const others = [over091('victim', 'right', '127.0.0.3'), over091('neighbour', 'right', '127.0.0.2')];
  expect(await Promise.all(others)).toEqual([true, true]);
});

test("one address can't take all of the API's connections", async () => {
  const port = Number(new URL(broker.httpUrl).port);
  let closed = 0;
  for (let count = 0; count < 260; count++) {
    const socket = connect({ host: '127.0.0.1', port, localAddress: '127.0.0.4' });
    onTestFinished(() => void socket.destroy());
    await once(socket.on('close', () => closed++).resume(), 'connect');
  }
  await expect.poll(() => closed).toBe(4);
  expect(await overHttp('admin', 'secret')).toBe(true);
});

test('a crowd with the right password gets in from one address', async () => {
  await addUser(broker, 'fleet', 'right');
  const crowd = await Promise.all(Array.from({ length: 100 }, () => over091('fleet', 'right')));
  expect(crowd).toEqual(Array(100).fill(true));
});

test('the wait for a turn is bounded in time and in length, and leaves no timer', async () => {
  const { clock } = await startScriptedBroker();
  const turnstile = new KeyedSemaphore(clock, 1);
  let leave;
  const first = turnstile.pass('key', 0, () => new Promise((resolve) => (leave = resolve)));
  const wait = (ms) => turnstile.pass('key', clock.now() + ms, async () => 'in');
  const impatient = wait(100);
  const patient = Array.from({ length: 4095 }, () => wait(1000));
  expect(await wait(1000)).toBeUndefined();
  clock.advance(100);
  expect(await impatient).toBeUndefined();
  leave('first');
  expect(new Set(await Promise.all([first, ...patient]))).toEqual(new Set(['first', 'in']));
  expect(clock.timers.size).toBe(0);
});
