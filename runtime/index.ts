/**
 * The base of every part: the clock, randomness and log, which are passed in so that the same code runs on a real
 * machine and in the simulator; binary encodings; and a few small data structures.
 */
export { type Login, loginOf } from './amqp-url.ts';
export { DecodeError, Reader, Writer } from './bytes.ts';
export { type Clock, deferOutput, mapInTurns, oncePerTurn, realClock, sleep, type Timer } from './clock.ts';
export { Deque } from './deque.ts';
export { connectTo, dialOptions, isLoopback, lookUp } from './dial.ts';
export { failure, messageOf, SetupError } from './errors.ts';
export { Heap } from './heap.ts';
export { replaceLongIntegers, whyRounded } from './json.ts';
export { PendingConnections } from './pending-connections.ts';
export { decodeName } from './names.ts';
export { type Log, type Runtime, silentLog } from './runtime.ts';
export { type Random, realRandom, seededRandom } from './random.ts';
export { Requests } from './requests.ts';
export * as schema from './schema.ts';
export { type Scrypt, scryptInThreadPool } from './scrypt.ts';
export { Signal } from './signal.ts';
export { Slices } from './slices.ts';
export { decodeText, encodeText, isText } from './text.ts';
export { type Pace, Throttle } from './throttle.ts';
export { repeatedView, view } from './views.ts';
export { windowShare } from './windows.ts';
