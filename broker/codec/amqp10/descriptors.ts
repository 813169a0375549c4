import type { Value } from './value.ts';

/** The numeric descriptors that tell AMQP 1.0's kinds of frame, outcome and message section apart. */
export const Code = {
  open: 0x10,
  begin: 0x11,
  attach: 0x12,
  flow: 0x13,
  transfer: 0x14,
  disposition: 0x15,
  detach: 0x16,
  end: 0x17,
  close: 0x18,
  error: 0x1d,
  received: 0x23,
  accepted: 0x24,
  rejected: 0x25,
  released: 0x26,
  modified: 0x27,
  source: 0x28,
  target: 0x29,
  coordinator: 0x30,
  transactionalState: 0x34,
  saslInit: 0x41,
  saslResponse: 0x43,
  header: 0x70,
  deliveryAnnotations: 0x71,
  messageAnnotations: 0x72,
  properties: 0x73,
  applicationProperties: 0x74,
  data: 0x75,
  amqpSequence: 0x76,
  amqpValue: 0x77,
  footer: 0x78,
} as const;

export const UNKNOWN_CODE = -1;

const CODES_BY_NAME = new Map<string, number>(
  Object.entries(Code).map(([name, code]) => [name.replace(/[A-Z]/g, '-$&').toLowerCase(), code]),
);

/** Returns a descriptor's number. A client may send the number itself, or a symbol such as `amqp:open:list`. */
export function codeOf(descriptor: Value): number {
  if (descriptor.type === 'ulong') return Number(descriptor.value);
  if (descriptor.type !== 'symbol') return UNKNOWN_CODE;
  const name = /^amqp:([a-z-]+):(?:list|map|binary|\*)$/.exec(descriptor.value)?.[1];
  return CODES_BY_NAME.get(name ?? '') ?? UNKNOWN_CODE;
}
