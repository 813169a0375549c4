import { expect, test } from 'vitest';
import { RawClient } from './raw-client.ts';
import { serveScripted } from './scripted-core.ts';

test('a silent client is closed, but not one that sends or one that the broker keeps waiting', async () => {
  const core = await serveScripted({ idleTimeoutMs: 4000 });
  let answer;
  core.checked = new Promise((resolve) => (answer = resolve));
  const waiting = await RawClient.open(core.port);
  const attached = waiting.sender(0, '/queues/q');
  const busy = await RawClient.open(core.port);
  const silent = await RawClient.open(core.port, { idle_time_out: 200 });
  expect((await silent.next('open')).idle_time_out).toBe(2000);
  const sending = setInterval(() => busy.flow({}), 100);
  const close = await silent.next('close').finally(() => clearInterval(sending));
  expect(close.error.condition).toBe('amqp:resource-limit-exceeded');
  expect(silent.inbox.filter(({ kind }) => kind === 'heartbeat').length).toBeGreaterThan(1);
  answer();
  expect(await attached).toBeGreaterThan(0);
  expect(await busy.all('close')).toEqual([]);
  expect(core.closedClients).toBe(1);
});
