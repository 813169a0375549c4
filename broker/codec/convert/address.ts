/** Converts between queue names, which 0-9-1 uses as reply addresses, and AMQP 1.0's `/queues/NAME` paths. */
import { encodeText, isText } from '../../../runtime/index.ts';

const QUEUES = '/queues/';

/** Percent-encodes all but the characters that RFC 3986 leaves unreserved. */
export function encodeSegment(name: string): string {
  if (!isText(name)) return encodeText(name).toString('hex').toUpperCase().replace(/../g, '%$&');
  return encodeURIComponent(name).replace(
    /[!'()*]/g,
    (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`,
  );
}

/** Reverses `encodeSegment`. Returns undefined if the escapes don't spell UTF-8 text. */
export function decodeSegment(segment: string): string | undefined {
  try {
    return decodeURIComponent(segment);
  } catch {
    return undefined;
  }
}

export function queueAddress(queue: string): string {
  return QUEUES + encodeSegment(queue);
}

/** Returns the name of the queue in a `/queues/` address. Any other address is returned as it is. */
export function queueOfAddress(address: string): string {
  return (address.startsWith(QUEUES) ? decodeSegment(address.slice(QUEUES.length)) : undefined) ?? address;
}
