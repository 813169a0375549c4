/**
 * Looks up the names in a selector. A message of either protocol is read as a 1.0 consumer would get it, and names such
 * as `JMSPriority` follow the AMQP JMS mapping.
 */
import { Property, Sections, type Value, values } from '../../codec/amqp10/index.ts';
import { TYPE_ANNOTATION, toAmqp10, uuidText } from '../../codec/convert/index.ts';
import type { Message } from '../../model/index.ts';
import type { Scalar } from './operators.ts';
import type { LookUp } from './parser.ts';

const DEFAULT_PRIORITY = 4;
const OTHER = Symbol('a value without literals');

function scalarOf(value: Value | undefined): Scalar {
  if (value === undefined) return null;
  switch (value.type) {
    case 'ubyte':
    case 'ushort':
    case 'uint':
    case 'byte':
    case 'short':
    case 'int':
      return BigInt(value.value);
    case 'char':
      return OTHER;
    default:
      return typeof value.value === 'object' && value.value !== null ? OTHER : value.value;
  }
}

/** JMS gives every message id the prefix `ID:`, and says in it if the id is no string. */
function idOf(id: Value | undefined, plainPrefix: string): Scalar {
  if (id?.type === 'ulong') return `ID:AMQP_ULONG:${id.value}`;
  if (id?.type === 'binary') return `ID:AMQP_BINARY:${id.value.toString('hex').toUpperCase()}`;
  if (id?.type === 'uuid') return `ID:AMQP_UUID:${uuidText(id.value).slice('urn:uuid:'.length)}`;
  const text = values.textOf(id);
  if (text === undefined) return null;
  return text.startsWith('ID:') ? text : plainPrefix + text;
}

export function namesIn(message: Message): LookUp {
  const { durable, priority, annotations, bare } = toAmqp10(message);
  // The first buffer of the bare message holds all the sections before the body.
  const { properties, applicationProperties } = new Sections(bare[0] as Buffer);
  return (name) => {
    switch (name) {
      case 'JMSDeliveryMode':
        return durable ? 'PERSISTENT' : 'NON_PERSISTENT';
      case 'JMSPriority':
        return BigInt(priority ?? DEFAULT_PRIORITY);
      case 'JMSMessageID':
        return idOf(properties[Property.messageId], 'ID:AMQP_NO_PREFIX:');
      case 'JMSCorrelationID':
        return idOf(properties[Property.correlationId], '');
      case 'JMSTimestamp':
        return scalarOf(properties[Property.creationTime]);
      case 'JMSType':
        return (
          scalarOf(properties[Property.subject]) ?? scalarOf(values.lookUp(annotations, TYPE_ANNOTATION))
        );
      case 'JMSXGroupID':
        return scalarOf(properties[Property.groupId]);
      default:
        return scalarOf(values.lookUp(applicationProperties, name) ?? values.lookUp(annotations, name));
    }
  };
}
