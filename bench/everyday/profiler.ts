/** Takes V8 CPU profiles of running brokers. It needs nothing from their code, so it works with any build. */
import { existsSync } from 'node:fs';
import { rename } from 'node:fs/promises';
import { join } from 'node:path';
import type { BrokerProcess } from '../cluster/index.ts';
import { waitFor } from '../wait.ts';

/** Runs in the broker. One SIGUSR2 starts the profiler, and the next writes the profile under the process's id. */
const hookFor = (directory: string): string => `
import { renameSync, writeFileSync } from 'node:fs';
import { Session } from 'node:inspector/promises';
let session;
process.on('SIGUSR2', async () => {
  if (session === undefined) {
    session = new Session();
    session.connect();
    session.post('Profiler.enable');
    return session.post('Profiler.start');
  }
  const { profile } = await session.post('Profiler.stop');
  session.disconnect();
  session = undefined;
  const path = ${JSON.stringify(join(directory, '/'))} + process.pid;
  writeFileSync(path + '.draft', JSON.stringify(profile));
  renameSync(path + '.draft', path);
});`;

export class Profiler {
  constructor(
    private readonly directory: string,
    private readonly brokers: readonly BrokerProcess[],
  ) {}

  /** The flags of Node that a broker must be started with. */
  static nodeFlags(directory: string): string[] {
    return ['--import', `data:text/javascript,${encodeURIComponent(hookFor(directory))}`];
  }

  /** Starts the profiles, or ends those that are running. */
  toggle(): void {
    for (const { pid } of this.brokers) if (pid !== undefined) process.kill(pid, 'SIGUSR2');
  }

  /** Waits for the profiles that were ended, and names each STEM-BROKER.cpuprofile. */
  async collect(stem: string): Promise<void> {
    for (const { name, pid } of this.brokers) {
      const written = join(this.directory, String(pid));
      await waitFor(`the profile of ${name}`, () => existsSync(written));
      await rename(written, join(this.directory, `${stem}-${name}.cpuprofile`));
    }
  }
}
