/** Checks that the TLS settings fit together. Both the start of a broker and `oigy init` use it. */
import { SetupError } from '../../runtime/index.ts';
import type { Settings } from '../settings/index.ts';

/** The flag of a port that serves TLS, if there is one. */
function secureFlag({ amqps, https, listen }: Settings): string | undefined {
  if (amqps ?? https) return amqps ? '--amqps' : '--https';
  return listen.some(({ scheme }) => scheme === 'wss') ? '--listen wss://' : undefined;
}

/** Whether the broker serves TLS with a certificate from the federation's authority. */
export function issuesItsOwn(settings: Settings): boolean {
  return secureFlag(settings) !== undefined && settings['tls-cert'] === undefined;
}

/** Refuses incomplete TLS settings. Whoever wrote them expects TLS, or another certificate, and would not get it. */
export function refuseHalfTls(settings: Settings): void {
  const flag = secureFlag(settings);
  const { 'tls-cert': cert, 'tls-key': key, 'tls-ca': ca, 'tls-names': names } = settings;
  if (flag === undefined) {
    if ((cert ?? key ?? ca) !== undefined)
      throw new SetupError('TLS files are set, but no port uses them: add --amqps or --https');
  } else if ((cert === undefined) !== (key === undefined))
    throw new SetupError(
      `${flag} needs a certificate with its key: set both --tls-cert and --tls-key, or neither for one from the federation's authority`,
    );
  if (names.length > 0 && !issuesItsOwn(settings))
    throw new SetupError(
      "--tls-names is for a certificate from the federation's authority, which takes --amqps or --https, and no --tls-cert",
    );
}
