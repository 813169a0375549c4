/** Shows an operator the first ready messages of a queue, without delivering or flagging them. */
import type { Message } from '../../model/index.ts';
import type { Copy } from '../../store/index.ts';
import type { QueueSettings } from '../definitions.ts';
import { Backlog } from './backlog.ts';
import type { Id } from './priorities.ts';

export interface Browsed {
  readonly message: Message;
  readonly redelivered: boolean;
  /** How many ready messages follow this one. */
  readonly behind: number;
}

/** Finds the delivery order by emptying a scratch backlog, so that the order is implemented only once. */
function firstIds(copy: Copy, settings: QueueSettings, backlog: Backlog, count: number): Id[] {
  const twin = new Backlog(copy, settings, { isExpected: () => false, demand: () => {} }, () => {});
  twin.removeAll(copy.held.without(backlog.ids));
  const ids: Id[] = [];
  for (let id = twin.head(); id !== undefined && ids.length < count; id = twin.head()) {
    ids.push(id);
    twin.pass(id);
  }
  return ids;
}

function read(copy: Copy, { source, counter }: Id): Message | undefined | Promise<Message | undefined> {
  const isHeld = (): boolean => copy.held.has(source, counter);
  if (!isHeld()) return undefined;
  return (
    copy.peek(source, counter) ??
    new Promise((resolve) =>
      copy.load(source, counter, () => resolve(isHeld() ? copy.peek(source, counter) : undefined)),
    )
  );
}

/** Messages that are settled before they have been read from disk are left out. */
export async function* browse(
  copy: Copy,
  settings: QueueSettings,
  backlog: Backlog,
  count: number,
): AsyncGenerator<Browsed> {
  let behind = backlog.ids.size;
  for (const id of firstIds(copy, settings, backlog, count)) {
    behind--;
    const message = await read(copy, id);
    if (message !== undefined) yield { message, redelivered: backlog.isFlagged(id), behind };
  }
}
