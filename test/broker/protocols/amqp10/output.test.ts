import { Writable } from 'node:stream';
import { expect, test, vi } from 'vitest';
import { Output } from '../../../../broker/protocols/amqp10/output.ts';

test('room is reported when the socket empties between being found full and the flush', () => {
  const writing = [];
  const socket = new Writable({ write: (_chunk, _encoding, done) => writing.push(done) });
  const onRoom = vi.fn();
  const output = new Output(socket, { defer() {} }, onRoom);
  output.raw(Buffer.alloc(200_000));
  output.flush();
  output.raw(Buffer.alloc(100_000));
  expect(output.full).toBe(true);
  writing.shift()();
  output.flush();
  writing.shift()();
  expect(output.full).toBe(false);
  expect(onRoom).toHaveBeenCalled();
});
