/**
 * Regular expressions with lookahead and lookbehind, which RE2 lacks, matched without backtracking.
 *
 * The pattern becomes a Thompson automaton, and so does the body of each lookaround. One pass of a body over the
 * name, backwards for a lookahead, finds every position at which it holds. A match therefore costs at most the number
 * of states times the name's length. RE2 checks the syntax beforehand, and decides what each character class takes.
 */
import { RE2JS } from 're2js';

/** One token of a pattern: quoted text, an escape, a class, the opening of a group, a repeat, or one character. */
const TOKEN =
  /\\Q.*?(?:\\E|$)|\\[pPx]\{[^}]*\}|\\x\w\w|\\[pP].|\\[0-7]{1,3}|\\.|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*\]|\(\?(?:<?[=!]|P?<\w+>|[imsU-]*[:)])|(?:[*+?]|\{\d+(?:,\d*)?\})\??|./gsu;
const LOOKAROUND = /^\(\?<?[=!]$/;
const REPEAT = /^(?:([*+?])|\{(\d+)(,?)(\d*)\})\??$/;
const FLAGS = /^\(\?([imsU]*)-?([imsU]*)[:)]$/;

/** A zero-width assertion. For a name, it tells whether it holds between the characters `at - 1` and `at`. */
type Condition = (name: readonly string[]) => (at: number) => boolean;

type Term =
  | { readonly type: 'character'; readonly takes: (character: string) => boolean }
  | { readonly type: 'condition'; readonly condition: Condition }
  | { readonly type: 'lookaround'; readonly opening: string; readonly body: Term }
  | { readonly type: 'sequence' | 'choice'; readonly terms: readonly Term[] }
  | { readonly type: 'repeat'; readonly term: Term; readonly least: number; readonly most: number };

interface State {
  readonly takes?: (character: string) => boolean;
  readonly condition?: Condition;
  readonly next: State[];
}

const isWord = (character = ''): boolean => /\w/.test(character);
const atStart: Condition = () => (at) => at === 0;
/** As in PCRE, the end also matches before a final line feed. */
const atEnd: Condition = (name) => (at) =>
  at === name.length || (at === name.length - 1 && name[at] === '\n');
const ANCHORS = new Map<string, Condition>([
  ['^', atStart],
  ['\\A', atStart],
  ['$', atEnd],
  ['\\Z', atEnd],
  ['\\z', (name) => (at) => at === name.length],
  ['\\b', (name) => (at) => isWord(name[at - 1]) !== isWord(name[at])],
  ['\\B', (name) => (at) => isWord(name[at - 1]) === isWord(name[at])],
]);
const LINE_ANCHORS = new Map<string, Condition>([
  ['^', (name) => (at) => at === 0 || name[at - 1] === '\n'],
  ['$', (name) => (at) => at === name.length || name[at] === '\n'],
]);

function tokensOf(pattern: string): string[] {
  return (pattern.match(TOKEN) ?? []).flatMap((token) =>
    token.startsWith('\\Q')
      ? Array.from(token.slice(2).replace(/\\E$/, ''), (each) => RE2JS.quote(each))
      : token,
  );
}

/** The pattern with plain groups in place of its lookarounds, for RE2 to check. Undefined if RE2 can match it itself. */
export function withoutLookaround(pattern: string): string | undefined {
  const tokens = tokensOf(pattern);
  if (!tokens.some((token) => LOOKAROUND.test(token) || token === '\\Z')) return undefined;
  return tokens.map((token) => (token === '\\Z' ? '\\z' : token.replace(LOOKAROUND, '(?:'))).join('');
}

function characterTerm(token: string, flags: string): Term {
  const expression = RE2JS.compile(`(?${flags}:${token})`);
  const ascii: boolean[] = [];
  const takes = (character: string): boolean =>
    character < '\x80'
      ? (ascii[character.charCodeAt(0)] ??= expression.matches(character))
      : expression.matches(character);
  return { type: 'character', takes };
}

function repeated(term: Term, [, sign, least, comma, most]: RegExpExecArray): Term {
  if (sign !== undefined)
    return { type: 'repeat', term, least: sign === '+' ? 1 : 0, most: sign === '?' ? 1 : Infinity };
  return { type: 'repeat', term, least: Number(least), most: Number(comma ? most || Infinity : least) };
}

function flagsAfter(token: string, flags: string): string {
  const [, on = '', off = ''] = FLAGS.exec(token) ?? [];
  return ['i', 'm', 's'].filter((flag) => (flags + on).includes(flag) && !off.includes(flag)).join('');
}

/** Parses and removes tokens up to the end of the group that has just been opened. */
function parseGroup(tokens: string[], outerFlags: string): Term {
  let flags = outerFlags;
  let terms: Term[] = [];
  const branches = [terms];
  for (let token = tokens.shift(); token !== undefined && token !== ')'; token = tokens.shift()) {
    const repeat = REPEAT.exec(token);
    const anchor = (flags.includes('m') ? LINE_ANCHORS.get(token) : undefined) ?? ANCHORS.get(token);
    if (token === '|') branches.push((terms = []));
    else if (repeat !== null) terms.push(repeated(terms.pop() as Term, repeat));
    else if (anchor !== undefined) terms.push({ type: 'condition', condition: anchor });
    else if (LOOKAROUND.test(token))
      terms.push({ type: 'lookaround', opening: token, body: parseGroup(tokens, flags) });
    else if (!token.startsWith('(')) terms.push(characterTerm(token, flags));
    else if (token.endsWith(')')) flags = flagsAfter(token, flags);
    else terms.push(parseGroup(tokens, flagsAfter(token, flags)));
  }
  return { type: 'choice', terms: branches.map((branch) => ({ type: 'sequence', terms: branch })) };
}

function lookaround(opening: string, body: Term): Condition {
  const scan = scanner(body, !opening.includes('<'));
  return (name) => {
    const found = scan(name);
    return (at) => found[at] === opening.endsWith('=');
  };
}

/** Returns the state from which reading the term leads to `then`. */
function link(term: Term, then: State, backwards: boolean): State {
  switch (term.type) {
    case 'character':
      return { takes: term.takes, next: [then] };
    case 'condition':
      return { condition: term.condition, next: [then] };
    case 'lookaround':
      return { condition: lookaround(term.opening, term.body), next: [then] };
    case 'choice':
      return { next: term.terms.map((each) => link(each, then, backwards)) };
    case 'sequence':
      return (backwards ? term.terms : term.terms.toReversed()).reduce(
        (next, each) => link(each, next, backwards),
        then,
      );
    case 'repeat': {
      const isOpen = term.most === Infinity;
      let state: State = { next: [then] };
      if (isOpen) {
        // The last required turn is also the loop's, or nested repeats would double the states at each level.
        const turn = link(term.term, state, backwards);
        state.next.push(turn);
        if (term.least > 0) state = turn;
      } else {
        for (let turn = term.least; turn < term.most; turn++)
          state = { next: [then, link(term.term, state, backwards)] };
      }
      for (let turn = Number(isOpen); turn < term.least; turn++) state = link(term.term, state, backwards);
      return state;
    }
  }
}

/** For each position in a name, whether a match of the term ends there. Backwards, whether one starts there. */
function scanner(term: Term, backwards: boolean): (name: readonly string[]) => boolean[] {
  const accept: State = { next: [] };
  const start = link(term, accept, backwards);
  return (name) => {
    const tests = new Map<Condition, (at: number) => boolean>();
    const holds = (condition: Condition, at: number): boolean => {
      const test = tests.get(condition) ?? condition(name);
      tests.set(condition, test);
      return test(at);
    };
    const found: boolean[] = [];
    let states = new Set<State>();
    for (let step = 0; step <= name.length; step++) {
      const at = backwards ? name.length - step : step;
      const character = name[backwards ? at - 1 : at];
      const following = new Set<State>();
      // A set's iterator also visits what is added on the way.
      for (const { takes, condition, next } of states.add(start)) {
        const passes = takes
          ? character !== undefined && takes(character)
          : !condition || holds(condition, at);
        if (passes) for (const each of next) (takes ? following : states).add(each);
      }
      found[at] = states.has(accept);
      states = following;
    }
    return found;
  };
}

/** About how many states the term has once its counted repeats are written out. */
function sizeOf(term: Term): number {
  if (term.type === 'repeat')
    return 1 + sizeOf(term.term) * Math.max(1, term.most === Infinity ? term.least : term.most);
  if (term.type === 'lookaround') return 1 + sizeOf(term.body);
  return 'terms' in term ? term.terms.reduce((sum, each) => sum + sizeOf(each), 1) : 1;
}

/**
 * Whether the pattern matches anywhere in a name, or undefined if it is over the size. RE2 must have accepted what
 * `withoutLookaround` makes of it.
 */
export function lookaroundTest(pattern: string, mostSize: number): ((name: string) => boolean) | undefined {
  const term = parseGroup(tokensOf(pattern), '');
  if (sizeOf(term) > mostSize) return undefined;
  const scan = scanner(term, false);
  return (name) => scan(Array.from(name)).includes(true);
}
