/** Checks of what is typed to the commands for users, for the slips that would grant more than was meant. */
import { SetupError } from '../../../runtime/index.ts';
import { closest } from '../../settings/index.ts';

export const KNOWN_TAGS: readonly string[] = ['administrator', 'monitoring', 'impersonator', 'loopback'];

/** A tag of the user's own invention is kept, unless it is nearly one that means something. */
export function tagsIn(words: readonly string[]): string[] {
  const tags = words.flatMap((word) => word.split(/[\s,]+/)).filter((tag) => tag !== '');
  for (const tag of tags) {
    const meant = closest(tag.toLowerCase(), KNOWN_TAGS);
    if (meant !== undefined && meant !== tag)
      throw new SetupError(`there is no tag ${tag}: did you mean ${meant}?`);
  }
  return tags;
}

/** Whether it names something, and yet needs none of it to match, as `sensor|` and `a*` do. */
function matchesAllByAccident(pattern: string): boolean {
  if (!/[\p{L}\d]/u.test(pattern.replace(/\\./g, '')) || /\(\?|\[\^/.test(pattern)) return false;
  try {
    return new RegExp(pattern).test('\0');
  } catch {
    // The broker judges the syntax, which isn't quite JavaScript's.
    return false;
  }
}

export function checkedPattern(flag: string, pattern: string): string {
  if (!matchesAllByAccident(pattern)) return pattern;
  throw new SetupError(
    `--${flag} ${pattern} matches every name: look for a stray | or *, or write .* if that is meant`,
  );
}
