/** Validates a policy that an administrator sets or imports. */
import { type Field, MAX_SHORT_TEXT_BYTES, type Table } from '../../codec/amqp091/index.ts';
import { invalid } from '../errors.ts';
import { display, integerOf, textOf } from '../fields.ts';
import { isEventsExchange } from '../names.ts';
import { problemWith } from '../queue-arguments.ts';
import {
  ALTERNATE_EXCHANGE,
  keysOf,
  POLICY_KEYS,
  type Policy,
  type PolicyKind,
  TARGETS,
  unknownPolicyKeys,
} from './keys.ts';
import { policyPattern } from './stored.ts';

const EXCHANGE_NAMING = [ALTERNATE_EXCHANGE, 'dead-letter-exchange'];

function problemWithValue(vhost: string, key: string, field: Field): string | undefined {
  if (field.type === 'S' && field.value.length > MAX_SHORT_TEXT_BYTES)
    return `it is longer than ${MAX_SHORT_TEXT_BYTES} bytes`;
  if (!EXCHANGE_NAMING.includes(key)) return problemWith(`x-${key}`, field);
  const exchange = textOf(field);
  if (exchange === undefined) return "expected an exchange's name";
  return isEventsExchange(vhost, exchange) ? 'only the broker publishes there' : undefined;
}

/** Refuses unknown keys. An import skips this and keeps them, since they decide which queues a policy matches. */
export function checkPolicyKeys({ definition }: Policy, kind: PolicyKind): void {
  const unknown = unknownPolicyKeys(definition, kind);
  if (unknown.length > 0)
    throw invalid(
      `not recognised as policy settings: ${unknown.join(', ')}. The settings are ${keysOf(kind).join(', ')}`,
    );
}

function checkDefinition(vhost: string, definition: Table): void {
  if (definition.size === 0) throw invalid("a policy's definition can't be empty");
  for (const [key, field] of definition) {
    const problem = POLICY_KEYS.includes(key) ? problemWithValue(vhost, key, field) : undefined;
    if (problem !== undefined) throw invalid(`'${display(field)}' is not a valid ${key}: ${problem}`);
  }
  const [least, copies] = ['min-copies', 'copies'].map((key) => integerOf(definition.get(key)));
  if ((least ?? 0) > (copies ?? Infinity))
    throw invalid(`min-copies is more than copies, which is ${copies}`);
}

export function checkPolicy({ vhost, pattern, applyTo, priority, definition }: Policy): void {
  policyPattern(pattern);
  if (!TARGETS.has(applyTo))
    throw invalid(`apply-to '${applyTo}' is not one of ${[...TARGETS.keys()].join(', ')}`);
  if (!Number.isFinite(priority)) throw invalid('priority must be a finite number');
  checkDefinition(vhost, definition);
}
