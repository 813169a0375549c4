/**
 * `oigy start`: makes this process a broker, with its log, its signal handlers and V8's tuning. The broker itself is
 * put together in app/wiring, which programs that embed one use too.
 */
import type { Feature } from '../../feature/index.ts';
import { type Settings, formatAddress, misspeltVariables } from '../../settings/index.ts';
import { settingsOf } from '../declare/index.ts';
import { complain, interrupted } from '../output/index.ts';
import { paceOptimiser, sizeHeap } from './engine.ts';
import { createLog } from './log.ts';
import { scryptInChild } from './scrypt.ts';

export const start = async (features: readonly Feature[], flags: object): Promise<number> =>
  runBroker(await settingsOf(flags), features);

/** Runs a broker until a signal or a failed disk ends it. Resolves with the exit status. */
export async function runBroker(settings: Settings, features: readonly Feature[]): Promise<number> {
  const log = createLog(settings['log-level']);
  for (const fields of misspeltVariables(process.env))
    log.warn(fields, 'ignored a variable that is no setting, but looks like one');
  const signal = interrupted();
  // The broker's code is loaded only now, so that a signal that comes meanwhile has a handler.
  const { startBroker } = await import('../../wiring/index.ts');
  const { forceCollection } = await import('../../resources/index.ts');
  const starting = startBroker(settings, log, features, scryptInChild());
  const reloadCertificates = async (): Promise<unknown> =>
    (await starting.catch(() => undefined))?.reloadCertificates();
  // The handler is set before the broker has started, since a SIGHUP without a listener would end the process.
  if ((settings['tls-cert'] ?? settings['tls-ca']) !== undefined)
    process.on('SIGHUP', () => void reloadCertificates());
  const broker = await starting;
  // The launcher saves its code cache now, which must come before V8's flags are changed.
  (process as NodeJS.EventEmitter).emit('oigy:started');
  sizeHeap(() => forceCollection({ type: 'minor' }), broker.backlogBytes, broker.maxMemoryBytes);
  paceOptimiser(broker.mesh);
  const addresses = {
    amqp: formatAddress(broker.amqp),
    http: formatAddress(broker.http),
    amqps: broker.amqps && formatAddress(broker.amqps),
    https: broker.https && formatAddress(broker.https),
    listen: broker.listen.map(formatAddress),
  };
  log.info({ name: broker.mesh.self.name, ...addresses, data: settings.data }, 'ready');

  const cause = await Promise.race([signal, broker.failed]);
  if (cause instanceof Error) {
    complain(
      `stopped, because writing to ${settings.data} failed (${cause.message}): free or replace the disk`,
    );
    return 1;
  }
  log.info({ signal: cause }, 'handing over and stopping');
  await broker.handOver();
  await broker.close();
  log.info({}, 'stopped');
  return 0;
}
