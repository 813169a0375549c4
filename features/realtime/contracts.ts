/** Consumers with `x-qos-*` arguments: who may have one, and how its refusals read. */
import {
  type ConsumeOptions,
  type QueueRecord,
  QueueRefusal,
  type Sink,
  type Subscription,
} from '../../broker/federation/index.ts';
import {
  AdmissionRefusal,
  type Contract,
  ContractError,
  contractOf,
  Lineup,
  readQosArguments,
} from './index.ts';
import type { Table } from '../../broker/codec/amqp091/index.ts';
import type { Rights } from '../../broker/core/access/rights.ts';
import { BrokerError, CapacityError } from '../../broker/core/api.ts';
import type { Context } from '../../broker/core/context.ts';
import { describe, type Resource } from '../../broker/core/names.ts';

/** No such exchange exists. Whoever may configure it may reserve. */
const RESERVATIONS = 'oigy.qos';

function refusalFor(queue: Resource, error: unknown): unknown {
  if (error instanceof AdmissionRefusal)
    return new CapacityError(`no room for the reservation: ${error.message}`);
  if (!(error instanceof ContractError)) return error;
  return new BrokerError(
    'PRECONDITION_FAILED',
    `invalid arg '${error.argument}' for ${describe(queue)}: ${error.message}`,
  );
}

/** For a new queue, whose arguments are its consumers' defaults. */
export function checkQosDefaults(queue: Resource, table: Table): void {
  try {
    readQosArguments(table);
  } catch (error) {
    throw refusalFor(queue, error);
  }
}

/** One client's way to subscriptions with a contract. */
export class Contracts {
  private lineup: Lineup | undefined;

  constructor(
    private readonly context: Context,
    private readonly rights: Rights,
  ) {}

  /** Undefined for an ordinary consumer. */
  read(queue: Resource, record: QueueRecord, given: Table | undefined): Contract | undefined {
    const defaults = this.context.argumentsInForce(record.definition);
    try {
      const contract = contractOf(given, defaults);
      if (contract?.late === 'dead-letter' && !defaults.has('x-dead-letter-exchange'))
        throw new ContractError('x-qos-late', "'dead-letter' needs a queue with x-dead-letter-exchange");
      return contract;
    } catch (error) {
      throw refusalFor(queue, error);
    }
  }

  allow(contract: Contract | undefined): boolean {
    const reserves = contract !== undefined && contract.class !== 'best-effort';
    return !reserves || this.rights.allows('configure', this.rights.resource('exchange', RESERVATIONS));
  }

  check(contract: Contract | undefined): void {
    if (this.allow(contract)) return;
    const { user, vhost } = this.rights;
    throw new BrokerError(
      'ACCESS_REFUSED',
      `reserving takes configure access to '${RESERVATIONS}' in vhost '${vhost}', which user '${user.name}' lacks`,
    );
  }

  async subscribe(
    queue: Resource,
    terms: { readonly record: QueueRecord; readonly contract: Contract; readonly consumerTag: string },
    sink: Sink,
    options: ConsumeOptions,
  ): Promise<Subscription> {
    const { qos } = this.context;
    this.check(terms.contract);
    if (qos === undefined)
      throw new BrokerError('PRECONDITION_FAILED', 'this broker takes no x-qos arguments');
    const lineup = (this.lineup ??= new Lineup());
    try {
      return await qos.subscribe({ ...terms, user: this.rights.user.name, lineup, sink, options });
    } catch (error) {
      const isShared = error instanceof QueueRefusal && error.reason === 'exclusive-consumer';
      if (!isShared || terms.contract.class !== 'hard') throw refusalFor(queue, error);
      const problem =
        'a hard subscription needs a queue of its own, with no other consumer and no x-single-active-consumer';
      throw new CapacityError(`no room for the reservation: ${problem}`);
    }
  }
}
