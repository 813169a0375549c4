/** What a data directory holds beside the messages: the broker's identity, its keys and a record of its last start. */
export {
  loadIdentity,
  loadKeyring,
  readIdentity,
  readIfThere,
  readKeyring,
  saveKeyring,
  withChecksum,
  withoutChecksum,
  writePrivate,
} from './secrets.ts';
export { giveTo, isRoot, makeDirectoryFor, type Owner, ownerAt } from './ownership.ts';
export { type LastStart, memoryIn, recordStart, settingsOfLastStart } from './last-start.ts';
export { mendKeys } from './mend-keys.ts';
