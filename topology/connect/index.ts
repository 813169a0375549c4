/** Gets and keeps this broker's links: decides whom to dial, dials them, and turns connections into links. */
export { type Admission, type Contact, type Examination, examine, requestJoin } from './join-request.ts';
export { LinkManager, type LinkManagerOptions } from './link-manager.ts';
