/** What real-time subscriptions claim in the core: the `x-qos-*` arguments, and the consumers that have a contract. */
import {
  BrokerError,
  CapacityError,
  type Claims,
  type ConsumeRequest,
  type ConsumerHook,
  DEAD_LETTER_EXCHANGE,
  type Hooks,
  invalidArgument,
  type Resource,
  type Rights,
} from '../../broker/core/index.ts';
import { QueueRefusal } from '../../broker/federation/index.ts';
import {
  type Contract,
  ContractError,
  contractOf,
  QOS_ARGUMENTS,
  readQosArguments,
} from './contract/index.ts';
import { AdmissionRefusal, DeadlineQueue, Qos } from './subscriptions/index.ts';

/** No such exchange exists. The name is only for permissions: whoever may configure it may reserve. */
const RESERVATIONS = 'oigy.qos';
const NOT_ALONE =
  'a hard subscription needs a queue of its own, with no other consumer and no x-single-active-consumer';

/** The consumers of one connection share its socket, and so one deadline queue. */
const deadlineQueues = new WeakMap<Rights, DeadlineQueue>();

const noRoom = (problem: string): BrokerError => new CapacityError(`no room for the reservation: ${problem}`);

/** Turns the feature's own errors into those that the protocols can tell a client. */
function forClient(queue: Resource, error: unknown): unknown {
  if (error instanceof AdmissionRefusal) return noRoom(error.message);
  return error instanceof ContractError ? invalidArgument(queue, error.argument, error.message) : error;
}

function reading<Result>(queue: Resource, read: () => Result): Result {
  try {
    return read();
  } catch (error) {
    throw forClient(queue, error);
  }
}

function refusalOf(rights: Rights, contract: Contract): BrokerError | undefined {
  const mayReserve = rights.allows('configure', rights.resource('exchange', RESERVATIONS));
  if (mayReserve || contract.class === 'best-effort') return undefined;
  return new BrokerError(
    'ACCESS_REFUSED',
    `reserving takes configure access to '${RESERVATIONS}' in vhost '${rights.vhost}', which user '${rights.user.name}' lacks`,
  );
}

/** Takes over a consumer that has a contract, and returns undefined for an ordinary one. */
function hookFor(qos: Qos, request: ConsumeRequest): ConsumerHook | undefined {
  const { rights, queue, record, queueArguments, consumerArguments, label } = request;
  const contract = reading(queue, () => contractOf(consumerArguments, queueArguments));
  if (contract === undefined) return undefined;
  if (contract.late === 'dead-letter' && !queueArguments.has(DEAD_LETTER_EXCHANGE))
    throw invalidArgument(queue, 'x-qos-late', `'dead-letter' needs a queue with ${DEAD_LETTER_EXCHANGE}`);
  const refusal = refusalOf(rights, contract);
  if (refusal !== undefined) throw refusal;
  const deadlineQueue = deadlineQueues.get(rights) ?? new DeadlineQueue();
  deadlineQueues.set(rights, deadlineQueue);
  const terms = { record, contract, consumerTag: label?.tag ?? '', user: rights.user.name, deadlineQueue };
  return {
    refusal: () => refusalOf(rights, contract),
    consume: (sink, options) =>
      qos.subscribe({ ...terms, sink, options }).catch((error: unknown) => {
        const isShared = error instanceof QueueRefusal && error.reason === 'exclusive-consumer';
        throw isShared && contract.class === 'hard' ? noRoom(NOT_ALONE) : forClient(queue, error);
      }),
  };
}

export const claims: Claims<Hooks & { readonly qos: Qos }> = {
  // A queue's arguments are its consumers' defaults.
  queueArguments: {
    names: QOS_ARGUMENTS,
    check: (table, queue) => void reading(queue, () => readQosArguments(table)),
  },
  start(core) {
    const qos = new Qos(core);
    const unsubscribe = qos.events.on(({ kind, subscription }) => core.announce(`qos.${kind}`, subscription));
    const stop = (): void => {
      unsubscribe();
      qos.stop();
    };
    return { qos, consume: (request) => hookFor(qos, request), stop };
  },
};
