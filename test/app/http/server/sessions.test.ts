import { describe, expect, test } from 'vitest';
import { Sessions } from '../../../../app/http/server/sessions.ts';
import { seededRandom } from '../../../../runtime/index.ts';
import { apiOf } from '../../../support/api.ts';
import { startTestBrokers } from '../../../support/brokers.ts';

const [broker] = await startTestBrokers(1, { user: 'admin', password: 'secret' });
const admin = apiOf(broker, 'admin:secret');

const send = (method, path, headers = {}) => fetch(broker.httpUrl + path, { method, headers });
const basic = (pair) => ({ authorization: `Basic ${Buffer.from(pair).toString('base64')}` });
const halves = (setCookie, token) => ({ cookie: setCookie.split(';')[0], 'x-oigy-session': token });

async function logIn(pair) {
  const response = await send('POST', '/api/session', basic(pair));
  return halves(response.headers.get('set-cookie'), (await response.json()).token);
}

function expectRefusedQuietly(response) {
  expect(response.status).toBe(401);
  expect(response.headers.get('www-authenticate')).toBeNull();
}

test('a broker that runs from source serves the page without a login, under a strict policy', async () => {
  const page = await send('GET', '/');
  expect(page.headers.get('content-security-policy')).toMatch(/^default-src 'none'; script-src 'self';/);
  const named = [...(await page.text()).matchAll(/(?:src|href)="([^"]+)"/g)].map(([, name]) => name);
  expect(named.sort()).toEqual(['console.css', 'console.js', 'icon.svg']);
  for (const name of named) {
    const file = await send('GET', `/${name}`);
    expect([file.status, file.headers.get('content-encoding')]).toEqual([200, 'gzip']);
    const plain = await send('GET', `/${name}`, { 'accept-encoding': 'identity' });
    expect(await plain.text()).toBe(await file.text());
    expect((await send('GET', `/${name}`, { 'if-none-match': file.headers.get('etag') })).status).toBe(304);
  }
  expect((await send('GET', '/favicon.ico')).status).toBe(404);
});

test('a session takes both its cookie and its token, until it is ended', async () => {
  const response = await send('POST', '/api/session', basic('admin:secret'));
  expect(response.headers.get('set-cookie')).toMatch(/^oigy-\d+=[\w-]{32}; .*HttpOnly; SameSite=Strict$/);
  const { token, ...visitor } = await response.json();
  expect(visitor).toEqual({ name: 'admin', administrator: true, monitor: true, demo: false });
  const session = halves(response.headers.get('set-cookie'), token);
  expect((await (await send('GET', '/api/topology', session)).json()).brokers).toMatchObject([{ name: 'a' }]);

  expect((await send('GET', '/api/topology', { cookie: session.cookie })).status).toBe(401);
  expectRefusedQuietly(await send('GET', '/api/topology', { 'x-oigy-session': token }));
  const other = await logIn('admin:secret');
  expectRefusedQuietly(await send('GET', '/api/topology', { ...other, cookie: session.cookie }));

  expect((await send('DELETE', '/api/session', session)).status).toBe(204);
  expectRefusedQuietly(await send('GET', '/api/topology', session));
  expect((await send('GET', '/api/session', other)).status).toBe(200);
});

test("a refused login doesn't make the browser ask for a password", async () => {
  expectRefusedQuietly(await send('POST', '/api/session', basic('admin:wrong')));
  expectRefusedQuietly(await send('POST', '/api/session'));
  expectRefusedQuietly(await send('GET', '/api/session'));
});

test.each([
  { 'sec-fetch-site': 'cross-site' },
  { 'sec-fetch-site': 'same-site' },
  { origin: 'http://localhost:1' },
])('a request with %o can neither log in nor use a session', async (from) => {
  const session = await logIn('admin:secret');
  expect((await send('POST', '/api/session', { ...basic('admin:secret'), ...from })).status).toBe(403);
  expect((await send('GET', '/api/queues', { ...session, ...from })).status).toBe(403);
  expect((await send('DELETE', '/api/session', { ...session, ...from })).status).toBe(403);
  expect((await send('GET', '/api/queues', session)).status).toBe(200);
});

test("a session follows its user's tags, and ends with its password or with the user", async () => {
  await admin.put('users/eve', { password: 'one', tags: ['monitoring'] });
  const first = await logIn('eve:one');
  expect((await send('GET', '/api/topology', first)).status).toBe(200);
  await admin.put('users/eve', { tags: [] });
  expect((await send('GET', '/api/topology', first)).status).toBe(403);
  await admin.put('users/eve', { password: 'two' });
  expectRefusedQuietly(await send('GET', '/api/queues', first));
  const second = await logIn('eve:two');
  await admin.delete('users/eve');
  expectRefusedQuietly(await send('GET', '/api/queues', second));
});

test("an ordinary broker has none of the demo's routes", async () => {
  expect((await admin.call('GET', 'demo')).status).toBe(404);
  expect((await admin.call('POST', 'demo/kill/a')).status).toBe(404);
});

describe('on a clock of its own', () => {
  const MINUTE_MS = 60_000;

  function start() {
    const clock = { ms: 0, now: () => clock.ms };
    const logins = {
      logIn:
        async ({ user }) =>
        () =>
          user,
      describe: (name) => ({ name }),
    };
    const sessions = new Sessions({ clock, random: seededRandom(1) }, logins);
    const open = async (user, socket = {}) => {
      const { headers, body } = await sessions.answer({ method: 'POST', headers: {}, socket, user });
      const request = { headers: halves(headers['set-cookie'], body.token) };
      return Object.assign(() => sessions.whoIs(request), { setCookie: headers['set-cookie'] });
    };
    return { clock, open };
  }

  test('a session ends after an idle hour, and after twelve however busy', async () => {
    const { clock, open } = start();
    const [idle, busy] = [await open('ann'), await open('ann')];
    clock.ms = 59 * MINUTE_MS;
    expect(busy()).toBe('ann');
    clock.ms = 60 * MINUTE_MS;
    expect(idle).toThrow('has ended');
    for (; clock.ms < 720 * MINUTE_MS; clock.ms += MINUTE_MS) expect(busy()).toBe('ann');
    expect(busy).toThrow('has ended');
  });

  test("a user's logins push out its own oldest, and all are bounded", async () => {
    const { open } = start();
    const bystander = await open('ann');
    const many = [];
    for (let count = 0; count < 2000; count++) many.push(await open('eve'));
    expect(bystander()).toBe('ann');
    expect(many.at(-16)()).toBe('eve');
    expect(many.at(-17)).toThrow('has ended');
    for (let count = 0; count < 1024 - 16; count++) await open(`user ${count}`);
    expect(bystander).toThrow('has ended');
    expect(many.at(-16)()).toBe('eve');
  });

  test('over TLS the cookie is kept from plain connections', async () => {
    expect((await start().open('ann', { encrypted: true })).setCookie).toMatch(/; Secure$/);
  });
});
