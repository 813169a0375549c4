/** Gets the certificate for a broker's TLS ports: from the user's files, or from the federation's authority. */
import { type Certificates, loadCertificates } from '../../broker/index.ts';
import { OwnCertificate, type Sources } from '../authority/index.ts';
import { issuesItsOwn, refuseHalfTls } from '../network/index.ts';
import type { Teardown } from './teardown.ts';

interface Start extends Pick<Sources, 'settings' | 'runtime' | 'host'> {
  readonly sockets: { readonly tlsHandshakes: number };
  readonly teardown: Teardown;
}

/** Loads the user's own certificate, if the settings name one. */
export async function givenCertificates(start: Start): Promise<Certificates | undefined> {
  const { settings, runtime, sockets, teardown } = start;
  refuseHalfTls(settings);
  const { 'tls-cert': cert, 'tls-key': key, 'tls-ca': ca } = settings;
  if (cert === undefined || key === undefined) return undefined;
  return teardown.own(await loadCertificates({ cert, key, ca }, runtime, sockets.tlsHandshakes));
}

/** Has the federation's authority issue a certificate and keep it renewed, if a port needs one. */
export async function issuedCertificates(
  start: Start,
  authority: Sources['authority'],
): Promise<Certificates | undefined> {
  const { settings, runtime, host, sockets, teardown } = start;
  if (!issuesItsOwn(settings)) return undefined;
  const issued = teardown.own(await OwnCertificate.start({ settings, runtime, host, authority }));
  const files = { issued, ca: settings['tls-ca'] };
  const certificates = teardown.own(await loadCertificates(files, runtime, sockets.tlsHandshakes));
  issued.changed.on(() => certificates.renew());
  // The certificate may have been issued again while it was being loaded.
  certificates.renew();
  return certificates;
}
