/** Reads a source's selector and binding filters. Others are ignored, and left out of the answer to the attach. */
import { type Value, values } from '../../codec/amqp10/index.ts';
import type { Message } from '../../model/index.ts';
import { matcherOf, SelectorError } from '../../query/selector/index.ts';
import { AmqpError } from './errors.ts';

/** The descriptors of each kind of filter, as names and as codes. */
const DESCRIPTORS = {
  selector: ['apache.org:selector-filter:string', 0x0000_468c_0000_0004n],
  /** The key with which a source on an exchange is bound. */
  binding: [
    'apache.org:legacy-amqp-direct-binding:string',
    0x0000_468c_0000_0000n,
    'apache.org:legacy-amqp-topic-binding:string',
    0x0000_468c_0000_0001n,
  ],
};

export interface Filter {
  /** The client's name for the filter and, below, the form in which it wrote the descriptor. The broker echoes both. */
  readonly key: string;
  readonly descriptor: string | number;
  readonly text: string;
}

export function filterIn(filters: Value | undefined, kind: keyof typeof DESCRIPTORS): Filter | undefined {
  for (const [name, filter] of filters?.type === 'map' ? filters.value : []) {
    const key = values.textOf(name);
    if (key === undefined || filter.type !== 'described' || filter.value.type !== 'string') continue;
    const known = DESCRIPTORS[kind].find((descriptor) => descriptor === filter.descriptor.value);
    if (known === undefined) continue;
    return { key, descriptor: typeof known === 'string' ? known : Number(known), text: filter.value.value };
  }
  return undefined;
}

export function matcherFor({ text }: Filter): (message: Message) => boolean {
  try {
    return matcherOf(text);
  } catch (error) {
    if (!(error instanceof SelectorError)) throw error;
    throw new AmqpError('amqp:invalid-field', `invalid selector: ${error.message}`);
  }
}
