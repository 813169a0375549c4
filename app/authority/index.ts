/**
 * The federation's certificate authority, and the certificate that each broker issues itself with it. docs/operating/tls.md
 * describes them. The X.509 library is loaded only when a certificate has to be made.
 */
export { type Authority, adopting, authorityCodec } from './authority.ts';
export {
  inForce,
  inForceOrNew,
  readKept,
  readOrSetAside,
  rootCertificate,
  saveAuthority,
  savedRoot,
  saveRoot,
} from './files.ts';
export { trustedTime } from './validity.ts';
export { AuthorityReplica } from './replica.ts';
export { OwnCertificate, type Sources } from './own-certificate.ts';
