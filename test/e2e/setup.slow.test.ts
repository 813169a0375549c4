import { once } from 'node:events';
import { existsSync, readFileSync, statSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { loadSettings } from '../../app/settings/index.ts';
import { declareDurableQueue, startWorkload, waitFor } from '../../bench/index.ts';
import { temporaryDirectory } from '../support/directory.ts';
import { oigy, startCluster } from '../support/program.ts';

const ANY_PORTS = ['--amqp', '0', '--http', '0', '--listen', '0'];
const keyIn = (directory) => readFileSync(join(directory, 'key'), 'utf8').trim();

function newBox() {
  const directory = temporaryDirectory();
  const config = join(directory, 'oigy.toml');
  return {
    config,
    data: join(directory, 'oigy-data'),
    run: (...words) => oigy([...words, '--config', config]),
  };
}

async function ready(run) {
  const line = await waitFor('the ready line', () => {
    expect(run.output.stderr).toBe('');
    return /^.*"msg":"ready".*$/m.exec(run.output.stdout)?.[0];
  });
  return { ...run, ...JSON.parse(line) };
}

async function expectRefusal(run, reason) {
  expect(await run.ended).toMatchObject({ status: 1, stderr: expect.stringMatching(reason) });
}

test('init, invite and join make a federation, and a token admits one machine', async () => {
  const [first, second, third] = [newBox(), newBox(), newBox()];
  const { stdout } = await first.run('init', ...ANY_PORTS, '--recovery', 'landmark', '--json').ended;
  const { user, password } = JSON.parse(stdout);
  expect(statSync(first.config).mode & 0o777).toBe(0o600);
  const [a] = await Promise.all([ready(first.run('start')), expectRefusal(first.run('init'), /exists/)]);
  const token = (await first.run('invite', '--http', a.http).ended).stdout.trim();
  expect(token).not.toContain(keyIn(first.data).slice(0, 8));

  // As it comes from a terminal that wrapped it, typed with Caps Lock.
  const b = await ready(second.run('join', token.slice(0, 20).toUpperCase(), token.slice(20), ...ANY_PORTS));
  const nodesAs = async (login) =>
    (
      await fetch(`http://${b.http}/api/nodes`, { headers: { authorization: `Basic ${btoa(login)}` } })
    ).json();
  await expect
    .poll(() => nodesAs(`${user}:${password}`))
    .toMatchObject([a, b].map(({ name }) => ({ name, running: true })));
  expect(await nodesAs('guest:guest')).toMatchObject({ error: 'not_authorized' });
  expect(b.name).not.toBe(a.name);
  expect(readFileSync(second.config, 'utf8')).toContain('\nrecovery = "landmark"\n');
  expect(readFileSync(second.config, 'utf8')).not.toContain(password);

  await Promise.all([
    expectRefusal(third.run('join', token), /has been used/),
    expectRefusal(third.run('join', token.slice(0, 30)), /not a whole token/),
    expectRefusal(second.run('join', token), /set up already.*--again/),
    expectRefusal(second.run('join', token, '--again'), /in use by another broker/),
  ]);
  expect([existsSync(third.config), existsSync(join(third.data, 'key'))]).toEqual([false, false]);
});

test('a mobile broker joins as a site of its own, and keeps its settings for links', async () => {
  const [first, boat] = [newBox(), newBox()];
  await first.run('init', ...ANY_PORTS, '--subnet', 'harbour').ended;
  const { http } = await ready(first.run('start'));
  const token = (await first.run('invite', '--http', http).ended).stdout.trim();
  const flags = [
    '--name',
    'Ferry',
    '--mobile',
    '--metered',
    '--link-budget',
    '2GB',
    '--link-budget',
    'harbour=1.5MB',
  ];
  await boat.run('join', token, ...flags, '--no-start', ...ANY_PORTS).ended;
  expect(await loadSettings({ config: boat.config }, {})).toMatchObject({
    subnet: 'ferry',
    mobile: true,
    metered: true,
    'link-budget': [
      { site: undefined, bytes: 2e9 },
      { site: 'harbour', bytes: 1.5e6 },
    ],
  });
});

test("join refuses a member's name, and takes it with the same token once that member is forgotten", async () => {
  const cluster = await startCluster({ names: ['a', 'pump'] });
  const [a, pump] = cluster.brokers;
  const onA = (...words) => oigy([...words, '--http', `127.0.0.1:${a.ports.http}`]).ended;
  const token = (await onA('invite')).stdout.trim();
  const box = newBox();
  const joining = () => box.run('join', token, '--name', 'pump', '--no-start', ...ANY_PORTS);
  await expectRefusal(joining(), /has a broker named pump.*--name.*oigy forget pump/);
  expect([existsSync(box.config), existsSync(join(box.data, 'key'))]).toEqual([false, false]);

  await pump.terminate();
  await expect.poll(() => onA('forget', 'pump')).toMatchObject({ status: 0 });
  expect(await joining().ended).toMatchObject({ status: 0, stdout: expect.stringContaining('as pump.') });
});

test('under traffic the key is rotated and a broker shut out, and one that was down comes back', async () => {
  const cluster = await startCluster({ names: ['a', 'b', 'down', 'stolen'] });
  const [a, b, down, stolen] = cluster.brokers;
  const onA = async (...words) =>
    JSON.parse((await oigy([...words, '--json', '--http', `127.0.0.1:${a.ports.http}`]).ended).stdout);
  const keyOf = (broker) => keyIn(join(cluster.directory, String(cluster.brokers.indexOf(broker))));
  await down.terminate();
  await expect.poll(() => a.get('/api/nodes/down')).toMatchObject({ running: false });
  await declareDurableQueue(stolen.amqpUrl, 'work');
  await cluster.placed('a', 'work', (row) => row.node === 'stolen' && row.members.length === 2);
  const urls = { publishUrl: a.amqpUrl, consumeUrl: b.amqpUrl };
  const workload = await startWorkload({ ...urls, queue: 'work', perSecond: 200, backlog: 0, prefetch: 20 });
  onTestFinished(() => workload.close());

  expect(await onA('rotate-key')).toEqual({ told: ['a', 'b', 'stolen'], away: ['down'], shut_out: [] });
  await workload.advance(20);
  expect(await onA('shut-out', 'stolen')).toEqual({ told: ['a', 'b'], away: ['down'], shut_out: ['stolen'] });
  await workload.advance(20);
  expect(await workload.finish()).toMatchObject({ lost: 0, corrupt: 0 });

  // The cluster starts its brokers with the first key in OIGY_KEY, as an old unit file would.
  await Promise.all([stolen.kill(), b.kill()]);
  await Promise.all([down.start(), b.start()]);
  await expect
    .poll(() => down.get('/api/nodes'))
    .toMatchObject(['a', 'b', 'down'].map((name) => ({ name, running: true })));
  await expect.poll(() => [keyOf(b), keyOf(down)]).toEqual([keyOf(a), keyOf(a)]);

  const post = async (route, body) => {
    const headers = { authorization: `Basic ${btoa('guest:guest')}`, 'content-type': 'application/json' };
    const request = { method: 'POST', headers, body: JSON.stringify(body) };
    return (await fetch(`http://127.0.0.1:${a.ports.http}/api/${route}`, request)).status;
  };
  const statuses = [];
  for (const names of ['stolen', [], ['nobody'], ['a'], ['stolen']])
    statuses.push(await post('shut-out', { names }));
  for (const validMs of ['1h', 0, 1e9, 1000]) statuses.push(await post('invitations', { valid_ms: validMs }));
  expect(statuses).toEqual([400, 400, 404, 409, 200, 400, 400, 400, 201]);

  const address = `127.0.0.1:${down.ports.listen}`;
  const thief = oigy(['start', ...ANY_PORTS, '--join', address], { OIGY_KEY: keyOf(stolen) });
  await expect.poll(() => thief.output.stdout).toContain('no federation key in common');
});

test('doctor says what is wrong with each peer', async () => {
  const [cluster, foreign] = await Promise.all([
    startCluster({ names: ['own', 'good'] }),
    ready(oigy(['start', ...ANY_PORTS])),
  ]);
  const [own, good] = cluster.brokers;
  const flags = ['--json', '--data', join(cluster.directory, '0'), '--http', `127.0.0.1:${own.ports.http}`];
  const other = createServer((socket) => socket.on('error', () => {}).end('220 something else\r\n'));
  await once(other.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void other.close());
  const doctor = async (...peers) => {
    const { status, stdout } = await oigy(['doctor', ...peers, ...flags]).ended;
    return { status, findings: JSON.parse(stdout).filter(({ subject }) => subject !== 'this machine') };
  };

  const causes = {
    [foreign.listen[0]]: 'another federation key',
    [`127.0.0.1:${good.ports.amqp}`]: 'speaks AMQP',
    [`127.0.0.1:${good.ports.http}`]: 'speaks HTTP',
    [`127.0.0.1:${other.address().port}`]: 'no broker answers there',
    // The port is taken on 127.0.0.1, so no other test can be listening on every address.
    [`127.0.0.2:${other.address().port}`]: 'nothing listens',
  };
  const [well, ill] = await Promise.all([doctor(), doctor(...Object.keys(causes))]);
  expect(well).toMatchObject({ status: 0, findings: [{ level: 'ok', subject: 'good' }] });
  expect(ill).toEqual({
    status: 1,
    findings: Object.entries(causes).map(([subject, cause]) => ({
      level: 'problem',
      subject,
      text: expect.stringContaining(cause),
    })),
  });
});
