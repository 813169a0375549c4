import { type Certificates, loadCertificates } from '../../broker/index.ts';
import { type Runtime, SetupError } from '../../runtime/index.ts';
import type { Settings } from '../settings/index.ts';

/** Undefined for a broker without TLS. Half a set-up is refused: whoever made it believes that there is TLS. */
export async function certificatesOf(
  settings: Settings,
  runtime: Runtime,
  maxHandshakes: number,
): Promise<Certificates | undefined> {
  const { amqps, https, 'tls-cert': cert, 'tls-key': key, 'tls-ca': ca } = settings;
  if (amqps === undefined && https === undefined) {
    if ((cert ?? key ?? ca) === undefined) return undefined;
    throw new SetupError('TLS files are set, but no port uses them: add --amqps or --https');
  }
  if (cert === undefined || key === undefined)
    throw new SetupError(
      `${amqps ? '--amqps' : '--https'} needs a certificate: set both --tls-cert and --tls-key`,
    );
  return loadCertificates({ cert, key, ca }, runtime, maxHandshakes);
}
