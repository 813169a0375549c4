/** A machine with Node and a root shell. Its processes, host name, /opt, /var/lib and /usr/local/bin are its own. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { onTestFailed, onTestFinished } from 'vitest';
import { waitFor } from '../../../bench/index.ts';
import { temporaryDirectory } from '../../support/directory.ts';

const BOOT = `
mount --bind "$NODE" ~/bin/node
mount --rbind ~/bin /usr/local/bin
mount --bind ~/opt /opt
mount --bind ~/lib /var/lib
hostname box
cd
`;

export class Box {
  /** `prefix` leads into its network namespace. */
  constructor(name, prefix, tarball) {
    this.prefix = prefix;
    this.home = temporaryDirectory();
    for (const folder of ['bin', 'opt', 'lib']) mkdirSync(join(this.home, folder));
    writeFileSync(join(this.home, 'bin/node'), '');
    copyFileSync(join(import.meta.dirname, 'systemctl.sh'), join(this.home, 'bin/systemctl'));
    copyFileSync(tarball, join(this.home, basename(tarball)));
    let journal = '';
    onTestFinished(async () => {
      await this.powerOff();
      journal = existsSync(join(this.home, 'journal'))
        ? readFileSync(join(this.home, 'journal'), 'utf8')
        : '';
    });
    onTestFailed(() => console.log(`${name}:\n${journal}`));
  }

  async powerOn() {
    // The shell is the box's first process, so all the others end with it.
    const own = ['unshare', '--mount', '--uts', '--pid', '--fork', '--kill-child', '--mount-proc', 'bash'];
    const env = {
      HOME: this.home,
      NODE: process.execPath,
      PATH: '/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin',
    };
    this.shell = spawn(this.prefix[0], [...this.prefix.slice(1), ...own], { env });
    this.ended = once(this.shell, 'close');
    this.printed = '';
    this.shell.stdin.on('error', () => {});
    for (const stream of [this.shell.stdout, this.shell.stderr])
      stream.setEncoding('utf8').on('data', (text) => {
        this.printed += text;
      });
    await this.type(BOOT);
    if (existsSync(join(this.home, 'unit'))) await this.type('systemctl start oigy');
  }

  async powerOff() {
    this.shell?.kill('SIGKILL');
    await this.ended;
  }

  /** Types each line in turn, and resolves with what they printed. Rejects at the first that fails. */
  async type(lines) {
    let all = '';
    for (const line of lines.split('\n').filter((each) => each !== '' && !each.startsWith('#'))) {
      this.printed = '';
      this.shell.stdin.write(`{ ${line}\n} </dev/null 2>&1; echo "[status $?]"\n`);
      const [, printed, status] = await waitFor(
        line,
        () => /^([^]*)\[status (\d+)\]\n/.exec(this.printed) ?? undefined,
      );
      if (status !== '0') throw new Error(`${line} ended with ${status}:\n${printed}`);
      all += printed;
    }
    return all;
  }
}
