import type { Dice } from './dice.ts';
import type { Moves } from './moves.ts';
import { LONG_MS, QUEUE_ARGUMENTS } from './values.ts';
import type { Call } from './wire.ts';

/** A run keeps to one part of the protocol, so that its steps meet often enough to matter to each other. */
export interface Theme {
  /** How often a choice is made that is likely to be refused. */
  readonly slipPercent: number;
  readonly weights: Partial<Record<keyof Moves, number>>;
  readonly queues?: readonly string[];
  readonly quorum?: boolean;
  /** The flags and arguments of a new queue. */
  queue(dice: Dice, name: string): object;
  properties?(dice: Dice): object;
  /** The first steps of a run. */
  opening(dice: Dice): (Call | keyof Moves)[];
}

const plainQueue = (dice: Dice) => ({
  durable: dice.chance(50),
  ...dice.some(15, { exclusive: [true], autoDelete: [true] }),
});

const CONSUMING = {
  send: 10,
  get: 5,
  consume: 7,
  cancel: 3,
  settle: 30,
  recover: 2,
  qos: 5,
  close: 2,
  purge: 1,
};

/** `q1` and `q2` each die into a queue of their own, since two that die into one would race. */
function deadLettering(dice: Dice, name: string) {
  if (name.endsWith('.dead')) return {};
  return dice.pick([
    { 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': `${name}.dead` },
    { 'x-dead-letter-exchange': `${name}.dlx`, ...dice.some(40, { 'x-dead-letter-routing-key': ['k'] }) },
    { 'x-dead-letter-exchange': `${name}.dlx` },
    dice.some(50, { 'x-dead-letter-exchange': ['missing'] }),
  ]);
}

/** Through a direct exchange, only a message with the key `d` in its `BCC` gets there. */
function withGraveyards(theme: Theme, dice: Dice, types = ['fanout']): Call[] {
  const declare = (queue: string): Call => ({ method: 'queue.declare', queue, ...theme.queue(dice, queue) });
  return ['q1', 'q2'].flatMap((queue) => [
    declare(queue),
    declare(`${queue}.dead`),
    {
      method: 'exchange.declare',
      exchange: `${queue}.dlx`,
      type: dice.pick(types),
      internal: dice.chance(30),
    },
    { method: 'queue.bind', queue: `${queue}.dead`, exchange: `${queue}.dlx`, key: 'd' },
  ]);
}

export const THEMES: Record<string, Theme> = {
  definitions: {
    slipPercent: 25,
    weights: {
      declareQueue: 14,
      checkQueue: 3,
      tryQuorumQueue: 3,
      deleteQueue: 5,
      purge: 1,
      declareExchange: 8,
      checkExchange: 2,
      deleteExchange: 3,
      bindQueue: 4,
      bindExchange: 3,
      unbind: 5,
      send: 2,
      publishBadly: 2,
      hurry: 1,
      get: 1,
      consume: 3,
      cancel: 3,
      close: 2,
      overreach: 1,
      confirm: 1,
      transact: 1,
    },
    queue: (dice) => ({ ...plainQueue(dice), arguments: dice.some(5, QUEUE_ARGUMENTS) }),
    opening: () => [],
  },

  routing: {
    slipPercent: 4,
    weights: {
      declareQueue: 1,
      deleteQueue: 1,
      declareExchange: 3,
      deleteExchange: 1,
      bindQueue: 8,
      bindExchange: 4,
      unbind: 3,
      publish: 25,
      hurry: 1,
      get: 3,
      consume: 2,
      confirm: 3,
      transact: 8,
    },
    queue: (dice) => ({ durable: dice.chance(50) }),
    opening: () => ['declareQueue', 'declareQueue', 'declareQueue', 'declareExchange', 'declareExchange'],
  },

  consumers: {
    slipPercent: 4,
    weights: {
      ...CONSUMING,
      sendMany: 6,
      declareQueue: 3,
      deleteQueue: 1,
      confirm: 1,
      transact: 6,
      hurry: 1,
    },
    queues: ['q1', 'q2', 'q1', 'q2', ''],
    queue: (dice) => ({
      ...plainQueue(dice),
      arguments: dice.some(25, { 'x-single-active-consumer': [true] }),
    }),
    opening: () => ['declareQueue', 'declareQueue'],
  },

  limits: {
    slipPercent: 1,
    weights: { ...CONSUMING, consume: 3, get: 10, sendMany: 6, confirm: 4 },
    queue: (dice, name) => ({
      durable: dice.chance(50),
      arguments: {
        ...deadLettering(dice, name),
        ...dice.some(name.endsWith('.dead') ? 10 : 35, {
          'x-max-length': [0, 1, 2, 3, 4],
          'x-max-length-bytes': [7, 20, 6000],
          'x-overflow': ['drop-head', 'reject-publish', 'reject-publish-dlx'],
          'x-max-priority': [1, 3, 9],
          'x-message-ttl': [0, LONG_MS, LONG_MS],
        }),
      },
    }),
    properties: (dice) => ({
      ...dice.some(70, { priority: [0, 1, 2, 5, 200] }),
      ...dice.some(8, { expiration: ['0'] }),
    }),
    opening(dice) {
      return withGraveyards(this, dice);
    },
  },

  retries: {
    slipPercent: 1,
    weights: { ...CONSUMING, consume: 4, get: 10, confirm: 1 },
    queue: (dice, name) => ({
      durable: dice.chance(50),
      arguments: name.endsWith('.dead')
        ? {
            'x-dead-letter-exchange': '',
            'x-dead-letter-routing-key': name.replace('.dead', ''),
            ...dice.some(50, { 'x-message-ttl': [0] }),
          }
        : { ...deadLettering(dice, name), ...dice.some(15, { 'x-message-ttl': [0], 'x-max-length': [1] }) },
    }),
    properties: (dice) => ({
      ...dice.some(15, { expiration: [String(LONG_MS)] }),
      ...dice.some(50, { headers: [{ CC: ['c'], BCC: ['d'] }, { BCC: ['d'] }] }),
    }),
    opening(dice) {
      return withGraveyards(this, dice, ['fanout', 'direct']);
    },
  },

  quorum: {
    slipPercent: 2,
    weights: { ...CONSUMING, get: 12, sendMany: 6, confirm: 2 },
    quorum: true,
    properties: (dice) => dice.some(80, { priority: [0, 4, 5, 9] }),
    queue: (dice, name) => ({
      durable: true,
      arguments: name.endsWith('.dead')
        ? {}
        : {
            'x-queue-type': 'quorum',
            ...deadLettering(dice, name),
            ...dice.some(80, { 'x-delivery-limit': [0, 1, 2, '1'] }),
          },
    }),
    opening(dice) {
      return withGraveyards(this, dice);
    },
  },

  replies: {
    slipPercent: 8,
    weights: { awaitReplies: 6, request: 20, reply: 12, get: 6, consume: 1, cancel: 3, close: 1, confirm: 2 },
    queue: () => ({}),
    opening: () => ['declareQueue', 'awaitReplies', 'awaitReplies'],
  },
};
