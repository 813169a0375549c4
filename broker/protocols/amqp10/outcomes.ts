/** AMQP 1.0's outcomes: the encoded ones that publishers are sent, and what a consumer's outcome does to a delivery. */
import { Code, codeOf, encodeValues, type Value, values } from '../../codec/amqp10/index.ts';
import type { AmqpError } from './errors.ts';

const { composite, string, symbol } = values;

const ModifiedField = { deliveryFailed: 0, undeliverableHere: 1 } as const;

function withoutFields(code: number): Buffer {
  return Buffer.from([0x00, 0x53, code, 0x45]);
}

export const ACCEPTED = withoutFields(Code.accepted);
export const RELEASED = withoutFields(Code.released);

export function rejected(error: AmqpError): Buffer {
  const reason = composite(Code.error, [symbol(error.condition), string(error.message)]);
  return encodeValues(composite(Code.rejected, [reason]));
}

/** The method of `Delivery` that an outcome calls. */
export type Action = 'ack' | 'reject' | 'requeue' | 'release';

/** Returns undefined for a delivery state that is no outcome, such as `received`. */
export function actionOf(state: Value | undefined): Action | undefined {
  if (state?.type !== 'described' || state.value.type !== 'list') return undefined;
  switch (codeOf(state.descriptor)) {
    case Code.accepted:
      return 'ack';
    case Code.rejected:
      return 'reject';
    case Code.released:
      return 'release';
    case Code.modified:
      // A requeued message could come straight back to the consumer that asked not to see it again.
      if (state.value.value[ModifiedField.undeliverableHere]?.value === true) return 'reject';
      return state.value.value[ModifiedField.deliveryFailed]?.value === true ? 'requeue' : 'release';
    default:
      return undefined;
  }
}

/** Encodes a consumer's outcome for the broker to repeat, which a consumer that settles second waits for. */
export function echoOf(state: Value | undefined): Buffer {
  return state?.type === 'described' ? withoutFields(codeOf(state.descriptor)) : RELEASED;
}
