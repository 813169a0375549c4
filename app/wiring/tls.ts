import { type Certificates, loadCertificates } from '../../broker/index.ts';
import { SetupError } from '../../runtime/index.ts';
import { OwnCertificate, type Sources } from '../authority/index.ts';
import type { Settings } from '../settings/index.ts';
import type { Teardown } from './teardown.ts';

interface Start extends Pick<Sources, 'settings' | 'runtime' | 'host'> {
  readonly sockets: { readonly tlsHandshakes: number };
  readonly teardown: Teardown;
}

/** Whether the broker serves TLS with a certificate from the federation's authority. */
export function issuesItsOwn({ amqps, https, 'tls-cert': cert }: Settings): boolean {
  return (amqps ?? https) !== undefined && cert === undefined;
}

/** Half a set-up is refused: whoever made it believes that there is TLS, or that it has another certificate. */
export function refuseHalfTls(settings: Settings): void {
  const { amqps, https, 'tls-cert': cert, 'tls-key': key, 'tls-ca': ca, 'tls-names': names } = settings;
  if (amqps === undefined && https === undefined) {
    if ((cert ?? key ?? ca) !== undefined)
      throw new SetupError('TLS files are set, but no port uses them: add --amqps or --https');
  } else if ((cert === undefined) !== (key === undefined))
    throw new SetupError(
      `${amqps ? '--amqps' : '--https'} needs a certificate with its key: set both --tls-cert and --tls-key, or neither for one from the federation's authority`,
    );
  if (names.length > 0 && !issuesItsOwn(settings))
    throw new SetupError(
      "--tls-names is for a certificate from the federation's authority, which takes --amqps or --https, and no --tls-cert",
    );
}

/** The user's own certificate, if the settings name one. */
export async function givenCertificates({
  settings,
  runtime,
  sockets,
  teardown,
}: Start): Promise<Certificates | undefined> {
  refuseHalfTls(settings);
  const { 'tls-cert': cert, 'tls-key': key, 'tls-ca': ca } = settings;
  if (cert === undefined || key === undefined) return undefined;
  const certificates = await loadCertificates({ cert, key, ca }, runtime, sockets.tlsHandshakes);
  teardown.add(() => certificates.stop());
  return certificates;
}

/** A certificate from the federation's authority, if a port needs one. */
export async function issuedCertificates(
  start: Start,
  authority: Sources['authority'],
): Promise<Certificates | undefined> {
  const { settings, runtime, host, sockets, teardown } = start;
  if (!issuesItsOwn(settings)) return undefined;
  const issued = await OwnCertificate.start({ settings, runtime, host, authority });
  teardown.add(() => issued.stop());
  const certificates = await loadCertificates(
    { issued, ca: settings['tls-ca'] },
    runtime,
    sockets.tlsHandshakes,
  );
  teardown.add(() => certificates.stop());
  issued.changed.on(() => certificates.renew());
  // It may have been issued again meanwhile.
  certificates.renew();
  return certificates;
}
