/** The core's side of tuple spaces. It is loaded on first use, through `Context.spaces`. */
import { type RunningSpaces, startSpaces } from '../index.ts';
import type { Context } from '../../../broker/core/context.ts';
import { type ClientParts, ClientSpaces } from './client.ts';

export interface SharedSpaces extends Pick<RunningSpaces, 'extend'> {
  forClient(parts: ClientParts): ClientSpaces;
  stop(): void;
}

export async function shareSpaces(context: Context): Promise<SharedSpaces> {
  const { door, extend } = await startSpaces(context.runtime, context.federation);
  return { extend, forClient: (parts) => new ClientSpaces(context, door, parts), stop: () => door.stop() };
}
