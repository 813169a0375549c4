/** Catches typing mistakes in `oigy users` that would grant more than was meant. */
import { SetupError } from '../../../runtime/index.ts';
import { closest } from '../../settings/index.ts';

export const KNOWN_TAGS: readonly string[] = ['administrator', 'monitoring', 'impersonator', 'loopback'];

/** Splits lists of tags. Any tag is allowed, unless it looks like a misspelling of one that the broker knows. */
export function tagsIn(words: readonly string[]): string[] {
  const tags = words.flatMap((word) => word.split(/[\s,]+/)).filter((tag) => tag !== '');
  for (const tag of tags) {
    const meant = closest(tag.toLowerCase(), KNOWN_TAGS);
    if (meant !== undefined && meant !== tag)
      throw new SetupError(`there is no tag ${tag}: did you mean ${meant}?`);
  }
  return tags;
}

/** Whether a pattern has letters or digits and yet matches every name, as `sensor|` and `a*` do. */
function matchesAllByAccident(pattern: string): boolean {
  if (!/[\p{L}\d]/u.test(pattern.replace(/\\./g, '')) || /\(\?|\[\^/.test(pattern)) return false;
  try {
    return new RegExp(pattern).test('\0');
  } catch {
    // The broker checks the pattern's syntax, which differs a little from JavaScript's.
    return false;
  }
}

export function checkedPattern(flag: string, pattern: string): string {
  if (!matchesAllByAccident(pattern)) return pattern;
  throw new SetupError(
    `--${flag} ${pattern} matches every name: look for a stray | or *, or write .* if that is meant`,
  );
}
