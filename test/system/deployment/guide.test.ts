/** docs/operating/deployment.md, typed into three boxes. Needs root, util-linux, iproute2, nftables and haproxy. */
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Lan } from '../../support/lan.ts';
import { temporaryDirectory } from '../../support/directory.ts';
import { launch, ROOT } from '../../support/program.ts';
import { Box } from './box.ts';
import { copyOfSources, pack } from './package.ts';

const NAMES = ['gate', 'pump', 'tank'];
const GUIDE = readFileSync(join(ROOT, 'docs/operating/deployment.md'), 'utf8');

/** Holds a connection to each broker. When pump's is closed it makes more, and says where they led. */
const APPLICATION = `
const amqplib = require(process.argv[1]);
const open = async () => {
  const connection = await amqplib.connect(process.argv[2]);
  return Object.assign(connection.on('error', () => {}), { node: connection.connection.serverProperties.node });
};
(async () => {
  const held = new Map();
  while (held.size < 3) {
    const connection = await open().catch(() => new Promise((resolve) => setTimeout(resolve, 50)));
    if (connection) held.set(connection.node, connection);
  }
  console.log('connected');
  await new Promise((resolve) => held.get('pump').on('close', resolve));
  const later = [];
  while (later.length < 4) later.push((await open()).node);
  console.log(later.join());
  process.exit();
})();
`;

function sectionOf(heading) {
  return GUIDE.split(/^## /m).find((section) => section.startsWith(heading));
}

function blocksOf(text, language) {
  return Array.from(
    text.matchAll(new RegExp(`^\`\`\`${language}\n([^]*?)^\`\`\`$`, 'gm')),
    (match) => match[1],
  );
}

/** A command that only looks is tried again while it finds fault: brokers take a moment to find each other. */
async function typePatiently(box, lines) {
  let all = '';
  for (const line of lines.split('\n')) {
    const type = () => box.type(line);
    all += await (/^oigy (status|doctor)$/.test(line) ? vi.waitFor(type, { timeout: 30_000 }) : type());
  }
  return all;
}

/** Someone who types what the guide says where it says, and notes the token and the password. */
class Reader {
  notes = {};

  constructor(boxes) {
    this.boxes = boxes;
  }

  async follow(text) {
    let all = '';
    for (const block of blocksOf(text, 'sh')) {
      const [, place] = /^# On (.*)\n/.exec(block);
      const typed = block.replace(/\b(TOKEN|PASSWORD)\b/g, (word) => this.notes[word]);
      const boxes = place === 'every box' ? Object.values(this.boxes) : [this.boxes[place]];
      const printed = (await Promise.all(boxes.map((box) => typePatiently(box, typed)))).join('');
      this.notes.TOKEN = /^oigy-\S+$/m.exec(printed)?.[0];
      this.notes.PASSWORD ??= /Password +(\S+)/.exec(printed)?.[1];
      all += printed;
    }
    return all;
  }
}

async function expectAllRunning(box) {
  const running = async () => JSON.parse(await box.type('oigy nodes --json')).filter((node) => node.running);
  await expect.poll(running).toMatchObject(NAMES.map((name) => ({ name })));
}

async function expectSoundUnit(box) {
  const complaints = await box.type('systemd-analyze verify --man=no /opt/oigy/deploy/oigy.service');
  expect(complaints).not.toContain('oigy');
}

async function expectProxyToDropFrozen(prefix, box, password, ca) {
  const configuration = join(temporaryDirectory(), 'haproxy.cfg');
  writeFileSync(configuration, blocksOf(GUIDE, 'haproxy')[0].replace('/etc/haproxy/ca.pem', ca));
  const haproxy = launch([...prefix, '/usr/sbin/haproxy', '-db', '-f', configuration]);
  const words = [join(ROOT, 'node_modules/amqplib'), `amqp://admin:${password}@127.0.0.1`];
  const application = launch([
    ...prefix,
    process.execPath,
    '--input-type=commonjs',
    '--eval',
    APPLICATION,
    ...words,
  ]);
  await expect.poll(() => application.output.stdout || haproxy.output.stderr).toBe('connected\n');
  // Its kernel still accepts connections, so only the health check can tell.
  await box.type('kill -STOP $(cat ~/pid)');
  await expect.poll(() => application.output.stdout).toMatch(/^connected\n((gate|tank)[,\n]){4}$/);
}

test('the guide gives a federation that survives a pulled plug, an upgrade and a frozen box', {
  timeout: 300_000,
}, async () => {
  const [lan, tarball] = await Promise.all([
    Lan.start([...NAMES, 'application'], 1),
    copyOfSources().then(pack),
  ]);
  onTestFinished(() => lan.close());
  const boxes = Object.fromEntries(
    NAMES.map((name) => [name, new Box(name, lan.siteOf(name).prefix, tarball)]),
  );
  const { gate, pump, tank } = boxes;
  await Promise.all([gate, pump, tank].map((box) => box.powerOn()));
  const reader = new Reader(boxes);

  for (const step of ['2.', '3.']) await reader.follow(sectionOf(step));
  if (existsSync('/usr/bin/systemd-analyze')) await expectSoundUnit(gate);
  expect(await reader.follow(sectionOf('4.'))).toMatch(/^ok +gate +10.78.0.1:7400: has the key/m);
  await expectAllRunning(tank);

  const [before, after] = sectionOf('5.').split("pull gate's plug");
  expect(await reader.follow(before)).toMatch(/alarms.*gate/);
  await typePatiently(gate, 'oigy status');
  await lan.cut('gate');
  await gate.powerOff();
  expect(await reader.follow(after)).toContain('pump 3 is dry');
  await lan.heal();
  await gate.powerOn();
  await expectAllRunning(tank);

  await reader.follow(sectionOf('6.'));
  await reader.follow(sectionOf('Upgrading'));
  await expectAllRunning(tank);
  expect(await gate.type('oigy init --config ~/second/oigy.toml')).toContain('amqp is set to 5673');
  await expectProxyToDropFrozen(
    lan.siteOf('application').prefix,
    pump,
    reader.notes.PASSWORD,
    join(gate.home, 'ca.pem'),
  );
});
