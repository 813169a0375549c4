import dns from 'node:dns';
import { once } from 'node:events';
import { connect, createServer, getDefaultAutoSelectFamilyAttemptTimeout } from 'node:net';
import { expect, onTestFinished, test, vi } from 'vitest';
import { dialOptions } from '../../runtime/index.ts';

test('dials that are repeated while DNS is silent share one lookup, and all hear how it ended', async () => {
  const before = getDefaultAutoSelectFamilyAttemptTimeout();
  const answers = [];
  const spy = vi.spyOn(dns, 'lookup').mockImplementation((_host, _options, done) => answers.push(done));
  onTestFinished(() => spy.mockRestore());
  const dial = () => once(connect({ host: 'gate.invalid', port: 1, ...dialOptions(1) }), 'error');
  const failures = [dial(), dial(), dial()];
  expect(answers).toHaveLength(1);
  answers[0](Object.assign(new Error('no answer'), { code: 'EAI_AGAIN' }));
  for (const [error] of await Promise.all(failures)) expect(error.code).toBe('EAI_AGAIN');

  const later = dial();
  expect(answers).toHaveLength(2);
  answers[1](new Error('no answer'));
  await later;
  expect(getDefaultAutoSelectFamilyAttemptTimeout()).toBe(before);
});

test('localhost leads to 127.0.0.1 on a machine where it resolves to ::1 alone', async () => {
  const server = createServer((socket) => socket.destroy()).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  const spy = vi
    .spyOn(dns, 'lookup')
    .mockImplementation((_host, _options, done) => done(null, [{ address: '::1', family: 6 }]));
  onTestFinished(() => spy.mockRestore());
  const { port } = server.address();
  const socket = connect({ host: 'localhost', port, ...dialOptions(port) });
  await once(socket, 'connect');
  expect(socket.remoteAddress).toBe('127.0.0.1');
  socket.destroy();
});
