import dns from 'node:dns';
import { once } from 'node:events';
import { createServer as createHttpServer } from 'node:http';
import { connect, createServer } from 'node:net';
import { connect as connectTls, TLSSocket } from 'node:tls';
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { WebSocket, WebSocketServer } from 'ws';
import { silentLog } from '../../../runtime/index.ts';
import { parseAddress } from '../../../topology/address.ts';
import { dial, real, realTransport, record, selfSigned } from './real.ts';

const SCHEMES = ['', 'ws://', 'wss://'];
const { until } = real();

beforeEach(() => {
  for (const name of ['http_proxy', 'https_proxy', 'all_proxy', 'no_proxy'])
    for (const spelling of [name, name.toUpperCase()]) vi.stubEnv(spelling, '');
});

afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
});

/** Resolves with the port. The server and its sockets last as long as the test. */
async function serve(server, host = '127.0.0.1') {
  server.on('connection', (socket) => {
    socket.on('error', () => {});
    onTestFinished(() => void socket.destroy());
  });
  onTestFinished(() => void server.close());
  await once(server.listen(0, host), 'listening');
  return server.address().port;
}

function splice(near, far) {
  for (const [from, to] of [
    [near, far],
    [far, near],
  ])
    from
      .on('error', () => {})
      .on('close', () => to.destroy())
      .pipe(to);
}

async function listening(scheme, options = {}) {
  const transport = await realTransport({ listen: [`${scheme}127.0.0.1:0`], ...options });
  const accepted = [];
  transport.accepted.on((connection) => accepted.push(record(connection)));
  return { id: transport.id, port: parseAddress(transport.addresses[0]).port, accepted };
}

async function dialOnce(address, options = {}) {
  return dial(real(), await realTransport({ listen: [], ...options }), address);
}

/** Makes every host name lead to the addresses that `current` returns. */
function resolveTo(current) {
  const answer = (_host, _options, done) =>
    done(
      null,
      current().map((address) => ({ address, family: 4 })),
    );
  const { lookup } = dns;
  vi.spyOn(dns, 'lookup').mockImplementation((host, ...rest) =>
    (host.endsWith('.invalid') ? answer : lookup)(host, ...rest),
  );
}

describe.each(SCHEMES)('at a %sHOST:PORT address', (scheme) => {
  test('a name is looked up at each dial, and the winner of the race is connected once', async () => {
    const broker = await listening(scheme);
    let sockets = 0;
    const relay = createServer((near) => {
      sockets++;
      splice(near, connect(broker.port, '127.0.0.1'));
    });
    const address = `${scheme}centre.invalid:${await serve(relay)}`;
    let hosts = ['127.0.0.2'];
    resolveTo(() => hosts);
    const dialler = await realTransport({ listen: [] });
    expect(await dial(real(), dialler, address)).toMatchObject({ code: 'ECONNREFUSED' });
    hosts = ['127.0.0.2', '127.0.0.1'];
    expect((await dial(real(), dialler, address)).connection.peer).toBe(broker.id);
    expect(sockets).toBe(1);
  });

  test('a dial says when the machine has answered, though no handshake follows', async () => {
    const events = [];
    const address = `${scheme}127.0.0.1:${await serve(createServer())}`;
    (await realTransport({ listen: [] })).dial(
      address,
      () => events.push('done'),
      () => events.push('answer'),
    );
    await until(() => events.length > 0);
    expect(events).toEqual(['answer']);
  });

  test('a write is one piece on the wire, and its first bytes are a sign of life', async () => {
    const broker = await listening(scheme);
    const held = [];
    let isHolding = false;
    let upstream;
    const relay = createServer((near) => {
      upstream = connect(broker.port, '127.0.0.1').on('error', () => {});
      upstream.pipe(near);
      near.on('data', (bytes) => (isHolding ? held.push(bytes) : upstream.write(bytes)));
    });
    const near = await dialOnce(`${scheme}127.0.0.1:${await serve(relay)}`);
    near.connection.send(Buffer.alloc(1000));
    await until(() => broker.accepted[0]?.bytes === 1000);
    const [far] = broker.accepted;

    isHolding = true;
    near.connection.send(Buffer.alloc(100));
    await until(() => held.length > 0);
    // Noise and yamux add 30 B, a client's WebSocket frame 8 and TLS 22.
    expect(held.map(({ length }) => length)).toEqual([{ '': 130, 'ws://': 138, 'wss://': 160 }[scheme]]);
    const heard = far.parts.length;
    upstream.write(held[0].subarray(0, 20));
    await until(() => far.parts.length > heard);
    expect(far.bytes).toBe(1000);
    upstream.write(held[0].subarray(20));
    await until(() => far.bytes === 1100);
  });

  test('silent strangers are bounded, and make room for a member', async () => {
    const broker = await listening(scheme, { maxSockets: 10 });
    const strangers = Array.from({ length: 6 }, () =>
      connect(broker.port, '127.0.0.1')
        .on('error', () => {})
        .resume(),
    );
    const open = () => strangers.filter(({ destroyed }) => !destroyed).length;
    await until(() => open() === 2);
    const member = await realTransport({ listen: [] });
    const peer = async () =>
      (await dial(real(), member, `${scheme}127.0.0.1:${broker.port}`)).connection?.peer;
    await expect.poll(peer, { interval: 250 }).toBe(broker.id);
    await until(() => open() === 1);
  });
});

describe('a wrong address', () => {
  test.each([
    ['wss://', '', /didn't answer in TLS .* such as 127.0.0.1:\d+ or ws:/],
    ['wss://', 'ws://', /didn't answer in TLS/],
    ['ws://', '', /didn't answer in HTTP .* or wss:/],
    ['ws://', 'wss://', /didn't answer in HTTP/],
  ])('is named when %s dials a %sHOST:PORT listener, which stays up', async (dialled, served, message) => {
    const { id, port } = await listening(served);
    expect((await dialOnce(`${dialled}127.0.0.1:${port}`)).message).toMatch(message);
    expect((await dialOnce(`${served}127.0.0.1:${port}`)).connection.peer).toBe(id);
  });

  test.each([
    [404, 'a web server answers there with HTTP 404'],
    [502, "a reverse proxy answers there, but can't reach its broker"],
  ])('is named when a web server answers %i', async (status, message) => {
    const port = await serve(createHttpServer((_request, response) => response.writeHead(status).end()));
    expect((await dialOnce(`ws://127.0.0.1:${port}/oigy`)).message).toContain(message);
  });

  test('is named when another WebSocket server answers', async () => {
    const server = createHttpServer();
    const other = new WebSocketServer({ server, handleProtocols: () => false });
    onTestFinished(() => other.close());
    expect((await dialOnce(`ws://127.0.0.1:${await serve(server)}`)).message).toContain(
      'another WebSocket server',
    );
  });
});

describe('a WebSocket port', () => {
  test('tells a browser what it is for', async () => {
    const response = await fetch(`http://127.0.0.1:${(await listening('ws://')).port}/`);
    expect([response.status, await response.text()]).toEqual([426, expect.stringContaining('oigy brokers')]);
  });

  test('offers no compression, answers a ping, and closes on a message that is too long', async () => {
    const client = new WebSocket(`ws://127.0.0.1:${(await listening('ws://')).port}/any/path`, 'oigy-link');
    await once(client, 'open');
    expect(client.extensions).toBe('');
    client.ping();
    await once(client, 'pong');
    client.on('error', () => {}).send(Buffer.alloc(129 * 1024));
    await until(() => client.readyState === WebSocket.CLOSED);
  });
});

describe('an HTTP proxy', () => {
  const LOGIN = 'field:p%40ss%2Fword';

  /** It leads every tunnel to one port on loopback, or refuses with `status`. */
  async function startProxy(port, { status = 403, through = splice } = {}) {
    const targets = [];
    const server = createHttpServer().on('connect', ({ url, headers }, near) => {
      targets.push(url);
      const isKnown = headers['proxy-authorization'] === `Basic ${btoa(decodeURIComponent(LOGIN))}`;
      if (!isKnown || port === undefined)
        return void near.end(`HTTP/1.1 ${isKnown ? status : 407} No\r\n\r\n`);
      near.write('HTTP/1.1 200 OK\r\n\r\n');
      through(near, connect(port, '127.0.0.1'));
    });
    return { at: `127.0.0.1:${await serve(server)}`, targets };
  }

  test.each([
    ['wss://', 'HTTPS_PROXY', 'http://'],
    ['wss://', 'https_proxy', ''],
    ['ws://', 'HTTP_PROXY', 'http://'],
  ])('carries %s if %s is %sLOGIN@HOST:PORT, and resolves the name', async (scheme, variable, prefix) => {
    const broker = await listening(scheme);
    const proxy = await startProxy(broker.port);
    vi.stubEnv(variable, `${prefix}${LOGIN}@${proxy.at}`);
    const near = await dialOnce(`${scheme}centre.invalid:443`);
    near.connection.send(Buffer.alloc(300_000));
    await until(() => broker.accepted[0]?.bytes === 300_000);
    expect(proxy.targets).toEqual(['centre.invalid:443']);
  });

  test('may inspect TLS, and sees only Noise', async () => {
    const broker = await listening('wss://');
    const own = await selfSigned();
    let seen = '';
    const through = (near, far) => {
      const upstream = connectTls({ socket: far, rejectUnauthorized: false });
      splice(
        new TLSSocket(near, { isServer: true, ...own }),
        upstream.on('data', (bytes) => (seen += bytes)),
      );
    };
    vi.stubEnv('HTTPS_PROXY', `http://${LOGIN}@${(await startProxy(broker.port, { through })).at}`);
    const near = await dialOnce('wss://centre.invalid:443');
    await until(() => broker.accepted.length === 1);
    broker.accepted[0].connection.send(Buffer.from('a reading'));
    await until(() => near.bytes === 9);
    expect(seen).toContain('/noise');
    expect(seen).not.toContain('a reading');
  });

  test('is not used for the hosts of NO_PROXY, for loopback, or for TCP', async () => {
    const [web, plain] = [await listening('wss://'), await listening('')];
    const proxy = await startProxy(undefined);
    vi.stubEnv('HTTPS_PROXY', `http://${proxy.at}`);
    vi.stubEnv('NO_PROXY', 'other.invalid,.site.invalid');
    resolveTo(() => ['127.0.0.1']);
    for (const address of [
      `wss://a.site.invalid:${web.port}`,
      `wss://127.0.0.1:${web.port}`,
      `b.invalid:${plain.port}`,
    ])
      expect(await dialOnce(address)).not.toBeInstanceOf(Error);
    expect(proxy.targets).toEqual([]);
  });

  test.each([
    ['http://AT', 403, /the proxy 127.0.0.1:\d+ wants a login: set HTTPS_PROXY/],
    ['http://field:wrong-word@AT', 403, /refuses the login in HTTPS_PROXY/],
    [`http://${LOGIN}@AT`, 403, /refuses to connect to centre.invalid:443 \(HTTP 403\)/],
    [`http://${LOGIN}@AT`, 503, /can't reach centre.invalid:443 \(HTTP 503\)/],
    [`https://${LOGIN}@AT`, 403, /can't use the proxy 127.0.0.1:\d+ of HTTPS_PROXY/],
    [`socks5://${LOGIN}@AT`, 403, /HTTPS_PROXY is not the URL of an HTTP proxy/],
    ['http://field:12/ss-word@AT', 403, /percent-encoded/],
  ])('at %s that fails is logged once, without the login', async (url, status, message) => {
    vi.stubEnv('HTTPS_PROXY', url.replace('AT', (await startProxy(undefined, { status })).at));
    const warnings = [];
    const log = { ...silentLog, warn: (fields) => warnings.push(fields.cause) };
    const dialler = await realTransport({ listen: [], log });
    await dial(real(), dialler, 'wss://centre.invalid:443');
    const error = await dial(real(), dialler, 'wss://centre.invalid:443');
    expect(error.message).toMatch(message);
    expect(error.message).not.toMatch(/field|(-|2F)word/);
    expect(warnings).toEqual([error.message]);
  });
});
