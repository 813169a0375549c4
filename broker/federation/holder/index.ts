/** What a broker does with a copy of a queue that is homed elsewhere, and how backlogs are copied between brokers. */
export { walk } from './walk.ts';
export { countReturns, forgetIn, openCopy, settleIn } from './copies.ts';
export { Fetch, serveFetch } from './fetch.ts';
export { countsFor, holdUnder, mayRelease } from './copy-rules.ts';
export { Donor } from './donor.ts';
export { CopyForwarder } from './copy-forwarder.ts';
export { Ferry } from './ferry.ts';
export { Standby } from './standby.ts';
