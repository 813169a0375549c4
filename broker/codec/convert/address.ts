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

/** Undefined if the escapes aren't those of UTF-8 text. */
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

/** The queue that an address names. Any other address is returned as it is. */
export function queueOfAddress(address: string): string {
  return (address.startsWith(QUEUES) ? decodeSegment(address.slice(QUEUES.length)) : undefined) ?? address;
}
