/** The ids of AMQP 0-9-1's methods, and helpers that encode and decode their arguments. Bridges use them too. */
import { DecodeError } from '../../../runtime/index.ts';
import { readTable, type WireReader, WireWriter } from '../../codec/amqp091/index.ts';

const id = (classId: number, methodId: number): number => classId * 0x1_0000 + methodId;

/** Each method's class and number, joined into the 32-bit value that starts its frame. */
export const Method = {
  connectionStart: id(10, 10),
  connectionStartOk: id(10, 11),
  connectionSecure: id(10, 20),
  connectionSecureOk: id(10, 21),
  connectionTune: id(10, 30),
  connectionTuneOk: id(10, 31),
  connectionOpen: id(10, 40),
  connectionOpenOk: id(10, 41),
  connectionClose: id(10, 50),
  connectionCloseOk: id(10, 51),
  connectionBlocked: id(10, 60),
  connectionUnblocked: id(10, 61),
  connectionUpdateSecret: id(10, 70),
  connectionUpdateSecretOk: id(10, 71),
  channelOpen: id(20, 10),
  channelOpenOk: id(20, 11),
  channelFlow: id(20, 20),
  channelFlowOk: id(20, 21),
  channelClose: id(20, 40),
  channelCloseOk: id(20, 41),
  accessRequest: id(30, 10),
  accessRequestOk: id(30, 11),
  exchangeDeclare: id(40, 10),
  exchangeDeclareOk: id(40, 11),
  exchangeDelete: id(40, 20),
  exchangeDeleteOk: id(40, 21),
  exchangeBind: id(40, 30),
  exchangeBindOk: id(40, 31),
  exchangeUnbind: id(40, 40),
  exchangeUnbindOk: id(40, 51),
  queueDeclare: id(50, 10),
  queueDeclareOk: id(50, 11),
  queueBind: id(50, 20),
  queueBindOk: id(50, 21),
  queuePurge: id(50, 30),
  queuePurgeOk: id(50, 31),
  queueDelete: id(50, 40),
  queueDeleteOk: id(50, 41),
  queueUnbind: id(50, 50),
  queueUnbindOk: id(50, 51),
  basicQos: id(60, 10),
  basicQosOk: id(60, 11),
  basicConsume: id(60, 20),
  basicConsumeOk: id(60, 21),
  basicCancel: id(60, 30),
  basicCancelOk: id(60, 31),
  basicPublish: id(60, 40),
  basicReturn: id(60, 50),
  basicDeliver: id(60, 60),
  basicGet: id(60, 70),
  basicGetOk: id(60, 71),
  basicGetEmpty: id(60, 72),
  basicAck: id(60, 80),
  basicReject: id(60, 90),
  basicRecoverAsync: id(60, 100),
  basicRecover: id(60, 110),
  basicRecoverOk: id(60, 111),
  basicNack: id(60, 120),
  confirmSelect: id(85, 10),
  confirmSelectOk: id(85, 11),
  txSelect: id(90, 10),
  txSelectOk: id(90, 11),
  txCommit: id(90, 20),
  txCommitOk: id(90, 21),
  txRollback: id(90, 30),
  txRollbackOk: id(90, 31),
} as const;

/** Stands for the method in an error that no method caused. */
export const NO_METHOD = 0;
export const CONNECTION_CLASS = 10;
export const BASIC_CLASS = 60;

/** Returns a method's name as the specification writes it, such as `queue.declare-ok`, or undefined if it has none. */
export function methodName(method: number): string | undefined {
  const key = Object.entries(Method).find(([, value]) => value === method)?.[0];
  return key
    ?.replace(/[A-Z]/, '.$&')
    .replace(/(?<!\.)[A-Z]/g, '-$&')
    .toLowerCase();
}

/** Starts the payload of a method frame. The caller appends the arguments. */
export function encode(method: number): WireWriter {
  return new WireWriter().u32(method);
}

const READERS = {
  u16: (input: WireReader) => input.u16(),
  u32: (input: WireReader) => input.u32(),
  text: (input: WireReader) => input.shortText(),
  bytes: (input: WireReader) => input.longBytes(),
  table: readTable,
  /** Consecutive flags share an octet, the first in the lowest bit. */
  flags(input: WireReader) {
    const octet = input.u8();
    const bit = (index: number): boolean => (octet & (1 << index)) !== 0;
    return [bit(0), bit(1), bit(2), bit(3), bit(4)] as const;
  },
};
type Kind = keyof typeof READERS;
type Values<Kinds extends Kind[]> = {
  [Index in keyof Kinds]: ReturnType<(typeof READERS)[Kinds[Index]]>;
};

/** Reads all of a method's arguments. Publishes and acks are too frequent for this, and read their own. */
export function decode<Kinds extends Kind[]>(args: WireReader, ...kinds: Kinds): Values<Kinds> {
  const values = kinds.map((kind) => READERS[kind](args));
  expectEnd(args);
  return values as Values<Kinds>;
}

export function expectEnd(args: WireReader): void {
  if (args.remaining > 0) throw new DecodeError(`${args.remaining} bytes follow the arguments`);
}
