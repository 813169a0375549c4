import { expect, test } from 'vitest';
import { Multiplexer } from '../../../../broker/federation/flow/multiplexer.ts';
import { DecodeError, Writer } from '../../../../runtime/index.ts';

test("a peer can't use up the numbers of a wire's flows", () => {
  const wire = new Multiplexer(
    { last() {} },
    () => ({}),
    () => {},
  );
  const [flag, closeOp] = [0, 0];
  const frame = new Writer();
  for (const number of [flag, Number.MAX_SAFE_INTEGER, closeOp]) frame.uint(number);
  expect(() => wire.onFrame(frame.take())).toThrow(DecodeError);
  expect(() => wire.open({}).send({ type: 'more' })).not.toThrow();
});
