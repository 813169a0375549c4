/** The console in Debian's Chromium, against real brokers. The tests share the brokers, and run in order. */
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { chromium } from 'playwright-core';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { serveConsole } from '../../app/demo/console.ts';
import { pairsOf } from '../../app/demo/faults.ts';
import { Cluster } from '../../bench/index.ts';
import { channelTo } from '../support/clients.ts';
import { apiOf, fill } from '../support/api.ts';
import { PROGRAM, portsFor, ROOT, startCluster } from '../support/program.ts';

const TAG = '<img src=x onerror=document.title=1>';
const BODY = '<script>document.title = 2</script><b>flood</b>';
const PHONE = { viewport: { width: 360, height: 740 }, isMobile: true, hasTouch: true, colorScheme: 'dark' };
const QUIET = ['gpu', 'quic', 'background-networking', 'component-update', 'sync'];

const names = ['a', 'b', 'c'];
const { ports } = await portsFor(names);
const [cluster, browser] = await Promise.all([
  Cluster.start({ program: PROGRAM, names, ports, links: pairsOf(names) }),
  chromium.launch({
    executablePath: process.env.CHROMIUM ?? '/usr/bin/chromium',
    args: ['--no-first-run', ...QUIET.map((feature) => `--disable-${feature}`)],
  }),
]);
afterAll(() => Promise.all([browser.close(), cluster.close()]));
const [a, b, c] = cluster.brokers;

async function newPage(options = {}) {
  const context = await browser.newContext(options);
  onTestFinished(() => context.close());
  context.setDefaultTimeout(45_000);
  return context.newPage();
}

/** Logs in by keyboard. `mishaps` gathers errors, breaches of the policy, and requests to anywhere else. */
async function logIn(url, options = {}) {
  const page = await newPage(options);
  const mishaps = [];
  page.on('pageerror', (error) => mishaps.push(error.message));
  page.on('console', (line) => /Security Policy|Trusted/.test(line.text()) && mishaps.push(line.text()));
  page.on('request', (request) => request.url().startsWith(url) || mishaps.push(request.url()));
  await page.goto(url);
  await typeLogin(page);
  return { page, mishaps };
}

async function typeLogin(page) {
  await page.locator('input[name=name]:focus').waitFor();
  await page.keyboard.type('guest');
  await page.keyboard.press('Tab');
  await page.keyboard.type('guest\n');
  await page.getByRole('navigation').waitFor();
}

const region = (page, name) => page.getByRole('region', { name, exact: true });
const button = (page, name) => page.getByRole('button', { name, exact: true });
const node = (page, name) => region(page, 'Map').getByRole('button', { name });
const open = (page, name) => page.getByRole('link', { name, exact: true }).click();

test('logs in, sees a killed broker and its recovery on the map, and finds a tag shown as text', async () => {
  const channel = await channelTo(a.amqpUrl);
  await channel.assertQueue(TAG);
  await fill(channel, TAG, [BODY]);
  await cluster.agreed();
  const { members } = await cluster.placed('a', TAG, () => true);
  const witness = cluster.brokers.find(({ name }) => !members.includes(name));
  const { page, mishaps } = await logIn(witness.httpUrl);
  await page.getByRole('heading', { name: 'All 3 brokers are running' }).waitFor();
  await expect
    .poll(() =>
      page
        .locator('.label.up')
        .filter({ hasText: /\d m?s$/ })
        .count(),
    )
    .toBe(3);
  expect(await page.getByRole('button', { name: /Kill|Cut/ }).count()).toBe(0);

  const { node: home } = await cluster.placed(witness.name, TAG, () => true);
  await cluster.broker(home).kill();
  onTestFinished(async () => {
    await cluster.broker(home).start();
    await cluster.federated();
  });
  await node(page, `${home}, unreachable`).waitFor();
  await region(page, 'Map').locator('.label.move', { hasText: '1' }).waitFor();
  const story = region(page, `Recovery of ${home}`);
  await story.getByText(`queue ${TAG}`).waitFor();
  expect(await story.textContent()).toMatch(/Noticed.*Proposed.*accepted.*Arbitrated.*1 new home/);

  await open(page, 'Queues');
  await open(page, TAG);
  await page.getByRole('heading', { name: TAG }).waitFor();
  await page.locator('.stat', { hasText: 'Ready' }).getByText('1', { exact: true }).waitFor();
  await button(page, 'Look at messages').click();
  expect(await page.locator('.message pre').textContent()).toBe(BODY);
  expect(await page.locator('main').locator('img, script, b').count()).toBe(0);
  expect(await page.title()).toBe('Queues · oigy');
  expect(mishaps).toEqual([]);
});

test('on a phone it pages through queues, publishes, and browses subscriptions, topics and tuples', async () => {
  const channel = await channelTo(b.amqpUrl);
  for (let index = 100; index < 155; index++) await channel.assertQueue(`q${index}`, { exclusive: true });
  const contract = { 'x-qos-class': 'soft', 'x-qos-bytes': 2000, 'x-qos-period': 100 };
  await channel.consume('q100', () => {}, { arguments: contract });
  await channel.assertExchange('cap', 'x-content');
  await channel.bindQueue('q154', 'cap', '', { 'x-xpath': '/alert[level<3]' });
  for (const tuple of [
    ['job', 1],
    ['note', BODY],
  ])
    await apiOf(b).post('spaces/work/write', { tuple });
  const { page, mishaps } = await logIn(b.httpUrl, PHONE);
  const expectToFit = async () =>
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(360);
  await node(page, /^b, /).tap();
  await region(page, 'Broker b').getByText('Watched by').waitFor();
  await expectToFit();

  await open(page, 'Queues');
  await page.getByLabel('Filter the queues').fill('Q1');
  await page.getByText(/^55 of \d+ queues$/).waitFor();
  await button(page, 'Next page').click();
  await expect.poll(() => page.locator('tbody tr').count()).toBe(5);
  await expectToFit();

  await open(page, 'Subscriptions');
  await page
    .getByRole('row')
    .filter({ hasText: /q100.*admitted.*2 kB every 100 ms/ })
    .waitFor();
  await expectToFit();

  await open(page, 'Topics');
  await page.getByText('/alert[level<3]').waitFor();
  await open(page, 'cap');
  for (const [level, outcome] of [
    [5, 'reached no queue'],
    [2, 'Published and confirmed'],
  ]) {
    await page.getByLabel('Body').fill(`<alert><level>${level}</level></alert>`);
    await button(page, 'Publish').click();
    await page.getByText(outcome).waitFor();
  }
  expect(String((await channel.get('q154')).content)).toBe('<alert><level>2</level></alert>');
  await expectToFit();

  await open(page, 'Spaces');
  await open(page, 'work');
  await page.getByText('2 matches').waitFor();
  await page.getByLabel('Template').fill('["note", {"$type": "string"}]');
  await button(page, 'Scan').click();
  await page.getByText('1 match').waitFor();
  expect(await page.locator('.tuple code').allTextContents()).toEqual(['"note"', `"${BODY}"`]);
  await expectToFit();

  await page.reload();
  await button(page, 'Log out').click();
  await button(page, 'Log in').waitFor();
  expect(mishaps).toEqual([]);
});

test("the demo's buttons cut, heal, kill and restart, and another site's page can't press them", async () => {
  const demo = await serveConsole(cluster, 0);
  onTestFinished(() => demo.close());
  const { page, mishaps } = await logIn(demo.url);
  const linksOf = async (broker) =>
    (await broker.get('/api/topology')).links.filter(({ state }) => state === 'up');
  await button(page, 'Cut a–b').click();
  await page.locator('.label.cut').waitFor();
  await expect.poll(() => linksOf(c)).toHaveLength(2);
  await button(page, 'Heal a–b').click();
  await expect.poll(() => linksOf(c)).toHaveLength(3);

  await node(page, /^a, .*this broker/).waitFor();
  await button(page, 'Kill a').click();
  await node(page, 'a, unreachable').waitFor();
  expect(a.pid).toBeUndefined();
  await button(page, 'Restart a').click();
  await button(page, 'Kill a').waitFor();
  expect(a.ready).toBe(true);
  expect(mishaps).toEqual([]);

  // Another port of the same host: the browser sends the cookie along.
  const site = createServer((_, response) => response.end('<p>another site'));
  await once(site.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => site.close().closeAllConnections());
  const stranger = await page.context().newPage();
  await stranger.goto(`http://127.0.0.1:${site.address().port}`);
  const answered = stranger.waitForResponse(`${demo.url}api/demo/kill/b`);
  await stranger.setContent(
    `<form method="post" action="${demo.url}api/demo/kill/b"><button>go</button></form>`,
  );
  await stranger.getByRole('button').click();
  expect((await answered).status()).toBe(403);
  expect((await fetch(`${demo.url}api/demo/kill/b`, { method: 'POST' })).status).toBe(401);
  expect(b.ready).toBe(true);
});

test('a page speaks AMQP 1.0 over WebSocket', async () => {
  const page = await newPage();
  await page.goto(b.httpUrl);
  await page.evaluate(readFileSync(join(ROOT, 'node_modules/rhea/dist/rhea.js'), 'utf8'));
  const body = await page.evaluate(`new Promise((resolve, reject) => {
    const rhea = require('rhea');
    const details = rhea.websocket_connect(WebSocket)('ws://' + location.host, ['amqp']);
    const connection = rhea.connect({ connection_details: details, username: 'guest', password: 'guest' });
    connection.on('disconnected', () => reject(new Error('disconnected')));
    connection.open_receiver('panel').on('message', ({ message }) => resolve(message.body));
    connection.open_sender('panel').once('sendable', ({ sender }) => sender.send({ body: 'from a browser' }));
  })`);
  expect(body).toBe('from a browser');
});

test('tells when its session has ended, and when its broker stops answering', async () => {
  const { page } = await logIn(c.httpUrl);
  await page.context().clearCookies();
  await page.getByText('Your session has ended').waitFor();
  await typeLogin(page);
  await page.getByText('guest on c').waitFor();
  await node(page, 'this broker').waitFor();
  await c.kill();
  await page.getByRole('alert').filter({ hasText: 'Broker c has stopped answering' }).waitFor();
  expect(await page.locator('.stale .node').count()).toBe(3);
});

test("shows a far queue's age, and what waits for a link that is down", async () => {
  const sites = await startCluster({ names: ['field', 'centre'], flags: (name) => ['--subnet', name] });
  const [field, centre] = sites.brokers;
  await apiOf(centre).put('queues/%2F/far', { durable: true });
  const { page, mishaps } = await logIn(field.httpUrl);
  await page.getByRole('link', { name: 'Queues' }).click();
  await page.getByText(/Figures from behind far links are up to \d+ s old/).waitFor();
  await fill(await channelTo(centre.amqpUrl), 'far', ['1', '2', '3']);
  await page.getByRole('button', { name: 'Ask now' }).click();
  await page.locator('td[data-title=Ready]', { hasText: '3' }).waitFor();

  await centre.kill();
  await fill(await channelTo(field.amqpUrl), 'far', ['4', '5']);
  await page.getByRole('link', { name: 'Map' }).click();
  await page.getByText('Sites out of reach: centre.').waitFor();
  await page.locator('.label', { hasText: '2 waiting' }).waitFor();
  await page
    .getByRole('table', { name: 'links' })
    .getByText(/2 messages, .* the oldest for/)
    .waitFor();
  expect(mishaps).toEqual([]);
});
