import { once } from 'node:events';
import { connect } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { reservePorts } from '../../bench/cluster/ports.ts';
import { messageOf } from '../../runtime/index.ts';

test('a host whose addresses all refuse is reported with each of them', async () => {
  const { ports, release } = await reservePorts(1);
  onTestFinished(release);
  const [port] = ports;
  const addresses = ['127.0.0.1', '127.0.0.2'].map((address) => ({ address, family: 4 }));
  const lookup = (_host, _options, found) => found(null, addresses);
  const [error] = await once(connect({ host: 'twice.test', port, lookup, autoSelectFamily: true }), 'error');
  expect(messageOf(error)).toBe(
    `connect ECONNREFUSED 127.0.0.1:${port}; connect ECONNREFUSED 127.0.0.2:${port}`,
  );
});
