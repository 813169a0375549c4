/** Requests to a tuple space, with their tuples and templates. */
import { ok } from 'node:assert';
import { compileXPath } from '../../../broker/query/xpath/index.ts';
import { Message, MessageFormat, NO_TTL } from '../../../broker/model/index.ts';
import { parseRequest } from '../../../features/spaces/proxy/request.ts';
import { bad, LIMITS, SpaceRefusal } from '../../../features/spaces/model/limits.ts';
import { compileTemplate } from '../../../features/spaces/model/template.ts';
import { isObject, jsonIn, jsonMessage, tupleIn } from '../../../features/spaces/model/tuple.ts';
import { textMutator } from '../mutate.ts';
import { attempt, type Round } from '../target.ts';

const TUPLE = ['job', 1, { a: [null] }, '<a k="1"/>'];
const request = textMutator(
  [
    { op: 'write', tuples: [TUPLE, [-0.5, { $type: true }]], ttlMs: 5, requestId: 'r' },
    { op: 'take', template: ['job', { $type: 'integer' }, { $value: { a: [null] } }, { $type: 'any' }] },
    { op: 'update', template: ['job', 1, { a: [{ $type: 'any' }] }, { $xpath: '/a[@k=1]' }], tuple: [] },
    { op: 'events', template: [{ $xpath: 'n:a', $namespaces: { n: 'u' } }], on: ['write'], waitMs: 0 },
  ].map((each) => JSON.stringify(each)),
);

function handle(text: string) {
  const message = new Message(
    MessageFormat.amqp091,
    '',
    '',
    true,
    0,
    NO_TTL,
    Buffer.alloc(2),
    Buffer.from(text),
  );
  const json = jsonIn(message, LIMITS.requestBytes);
  if (!isObject(json)) throw bad('no object');
  const { op, ...body } = json;
  const { matches, writes } = parseRequest(op, body, compileXPath);
  matches(TUPLE);
  for (const { tuple } of writes) {
    const stored = tupleIn(jsonMessage('', tuple));
    const itself = compileTemplate(
      tuple.map(($value) => ({ $value })),
      compileXPath,
    );
    ok(stored && itself.matches(stored), "a stored tuple doesn't match itself");
  }
}

export const tuples: Round = (random, tally) => tally(attempt(() => handle(request(random)), SpaceRefusal));
