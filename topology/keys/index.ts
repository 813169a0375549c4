/** The federation key, which a broker must prove to get a link: its rotation, and invitations that hand it out. */
export { invitationProof, isSameProof, SECRET_BYTES } from './invitations.ts';
export * from './keyring.ts';
export { KeyManager, type Keys } from './key-manager.ts';
