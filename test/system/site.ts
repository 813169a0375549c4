/** Machines and switches in network namespaces, which last as long as the test. Needs root and iproute2. */
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFailed, onTestFinished } from 'vitest';
import { waitFor } from '../../bench/index.ts';
import { temporaryDirectory } from '../support/directory.ts';
import { launch, PROGRAM } from '../support/program.ts';

const KEY = '5a'.repeat(32);
const GET = `
  const headers = { authorization: 'Basic ' + btoa('guest:guest') };
  const response = await fetch(process.argv[1], { headers });
  console.log(JSON.stringify({ status: response.status, body: await response.json() }));`;

let made = 0;

function newNamespace() {
  const name = `oigy-${process.pid}-${made++}`;
  execFileSync('ip', ['netns', 'add', name]);
  onTestFinished(() => void execFileSync('ip', ['netns', 'delete', name]));
  return { name, sh: (script) => execFileSync('ip', ['netns', 'exec', name, 'sh', '-ec', script]) };
}

/** It has no gateway. */
export function newSwitch() {
  const namespace = newNamespace();
  namespace.sh('ip link add hub type bridge mcast_snooping 0; ip link set hub up');
  return namespace;
}

export class Machine {
  readonly namespace = newNamespace();
  readonly sh = this.namespace.sh;
  readonly directory = temporaryDirectory();

  constructor(readonly name: string) {
    this.sh('ip link set lo up');
    this.setHosts({});
  }

  /** Without addresses, the interface stays down. */
  plug(hub, device, ...addresses) {
    const port = `port${made++}`;
    hub.sh(`ip link add ${port} type veth peer name ${device} netns ${this.namespace.name}`);
    hub.sh(`ip link set ${port} master hub up`);
    if (addresses.length > 0) this.setAddresses(device, ...addresses);
    return this;
  }

  setAddresses(device, ...addresses) {
    const add = (address) =>
      `ip address add ${address} dev ${device} ${address.includes(':') ? 'nodad' : ''}`;
    this.sh(
      [`ip address flush ${device} scope global`, ...addresses.map(add), `ip link set ${device} up`].join(
        '\n',
      ),
    );
  }

  /** Its /etc/hosts: the addresses of each name. */
  setHosts(names) {
    const lines = Object.entries({ localhost: ['127.0.0.1'], ...names }).flatMap(([name, addresses]) =>
      addresses.map((address) => `${address} ${name}\n`),
    );
    writeFileSync(join(this.directory, 'hosts'), lines.join(''));
  }

  node(words, environment = {}) {
    const script = 'mount --bind "$0/hosts" /etc/hosts && cd "$0" && exec "$@"';
    const inside = ['ip', 'netns', 'exec', this.namespace.name, 'sh', '-c', script, this.directory];
    return launch([...inside, process.execPath, ...words], environment);
  }

  oigy(words, environment = {}) {
    return this.node([PROGRAM, ...words], environment);
  }

  /** Starts its broker, by default with links on every network, and waits until that is ready. */
  async start(settings = {}, environment = {}) {
    const all = { name: this.name, key: KEY, listen: '0.0.0.0', ...settings };
    const variables = Object.entries(all).map(([name, value]) => [
      `OIGY_${name.toUpperCase()}`,
      String(value),
    ]);
    const broker = this.oigy(['start'], { ...Object.fromEntries(variables), ...environment });
    onTestFailed(() => console.log(`${this.name}:\n${broker.output.stdout}${broker.output.stderr}`));
    await waitFor('the ready line', () => broker.output.stdout.includes('"msg":"ready"'));
    return {
      output: broker.output,
      kill() {
        broker.child.kill('SIGKILL');
        return broker.ended;
      },
    };
  }

  /** As guest. Undefined if nothing answers. */
  async get(url) {
    const { stdout } = await this.node(['--input-type=module', '--eval', GET, url]).ended;
    return stdout === '' ? undefined : JSON.parse(stdout);
  }
}

/** Waits until the machine's broker lists exactly these running members. */
export async function expectMembers(machine, ...rows) {
  const running = async () =>
    (await machine.get('http://127.0.0.1:15672/api/nodes'))?.body.filter((row) => row.running);
  await expect.poll(running, { interval: 200 }).toMatchObject(rows);
}
