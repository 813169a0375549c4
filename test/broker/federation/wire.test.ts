import { expect, test } from 'vitest';
import { Wire } from '../../../broker/federation/flow/wire.ts';
import { DecodeError, Writer } from '../../../runtime/index.ts';

test("a peer can't use up the numbers of a wire's flows", () => {
  const wire = new Wire(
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
