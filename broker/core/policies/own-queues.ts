/**
 * The queues that the broker makes by itself: those of bridges, lost-and-found, and spaces. A policy that was written
 * for an application's queues, such as "delete whatever is idle", must not discard their messages. So it takes a
 * pattern that singles them out.
 */
import type { StoredPolicy } from './stored.ts';

const OWN_NAME = /^oigy\.(bridge\.|lost-found(\.\d+)?$)/;

export function isOwnQueue(name: string): boolean {
  return OWN_NAME.test(name);
}

/** The pattern must spell the prefix out, and match because of it. */
export function isMeantForOwnQueue({ pattern, matches }: StoredPolicy, name: string): boolean {
  return pattern.includes('oigy') && !matches(name.replace('oigy', 'user'));
}

/** Users name their spaces, so any pattern will do but a catch-all, which is one that matches a name picked at random. */
export function isMeantForSpace({ matches }: StoredPolicy): boolean {
  return !matches('kwzjxqvh');
}
