import { setImmediate } from 'node:timers/promises';
import { forceCollection } from '../../app/resources/memory.ts';

/** Whether nothing else refers to the object any more. A `WeakRef` holds it until the end of the turn. */
export async function isCollected(reference: WeakRef<object>) {
  await setImmediate();
  forceCollection();
  return reference.deref() === undefined;
}
