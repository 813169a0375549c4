import { BodyError, OverLimit } from '../limits.ts';
import { LOCAL_NAME } from './tree.ts';

/** Longer names and namespaces are refused: each is hashed and compared as if that cost one step. */
export const MAX_NAME_LENGTH = 1024;

const NAME = new RegExp(`${LOCAL_NAME}(?::${LOCAL_NAME})?`, 'y');
const REFERENCE = /&(?:#x([\da-fA-F]+)|#(\d+)|([^\s&;<]{1,64}));/y;
// oxlint-disable-next-line no-control-regex -- these are the characters that XML forbids
const FORBIDDEN = /[\0-\x08\v\f\x0e-\x1f\ufffe\uffff]/;
const [TAB, LF, CR, SPACE] = [0x09, 0x0a, 0x0d, 0x20];
const PREDEFINED = new Map([
  ['lt', '<'],
  ['gt', '>'],
  ['amp', '&'],
  ['apos', "'"],
  ['quot', '"'],
]);

function isCharacter(code: number): boolean {
  if (code < SPACE) return code === TAB || code === LF || code === CR;
  return code < 0xd800 || (code >= 0xe000 && code <= 0xfffd) || (code >= 0x10000 && code <= 0x10ffff);
}

/** Turns line ends into LF or, if `flat`, them and tabs into spaces. `replace` could take a second for this. */
function normalised(text: string, flat: boolean): string {
  const bytes = Buffer.from(text, 'utf16le');
  let length = 0;
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === CR && text.charCodeAt(at + 1) === LF) continue;
    const plain = flat && (code === TAB || code === LF) ? SPACE : code === CR ? LF : code;
    bytes[length++] = plain & 0xff;
    bytes[length++] = plain >> 8;
  }
  return bytes.toString('utf16le', 0, length);
}

/** Reads the tokens of an XML text for the parser. It only moves forward, so it takes linear time. */
export class Scanner {
  readonly text: string;
  at = 0;

  constructor(text: string) {
    this.text = text.includes('\r') ? normalised(text, false) : text;
    const forbidden = this.text.search(FORBIDDEN);
    if (forbidden >= 0) this.fail('a character that XML forbids', forbidden);
  }

  fail(problem: string, at = this.at): never {
    throw new BodyError(`${problem} at character ${at + 1}`);
  }

  /** Refuses something that XML allows but this parser doesn't. */
  overLimit(problem: string, at = this.at): never {
    throw new OverLimit(`${problem} at character ${at + 1}`);
  }

  take(word: string): boolean {
    const found = this.text.startsWith(word, this.at);
    if (found) this.at += word.length;
    return found;
  }

  expect(word: string): void {
    if (!this.take(word)) this.fail(`expected "${word}"`);
  }

  /** Skips white space, and returns whether there was any. */
  skipSpace(): boolean {
    const from = this.at;
    for (let code = this.text.charCodeAt(from); code <= SPACE; ) code = this.text.charCodeAt(++this.at);
    return this.at > from;
  }

  name(): string {
    const from = this.at;
    NAME.lastIndex = from;
    if (!NAME.test(this.text)) this.fail('expected a name');
    if (NAME.lastIndex - from > MAX_NAME_LENGTH)
      this.overLimit(`a name of over ${MAX_NAME_LENGTH} characters`);
    this.at = NAME.lastIndex;
    return this.text.slice(from, this.at);
  }

  /** Moves past `end`, and returns what was before it. */
  until(end: string): string {
    const from = this.at;
    const found = this.text.indexOf(end, from);
    if (found < 0) this.fail(`no "${end}" ends what starts`);
    this.at = found + end.length;
    return this.text.slice(from, found);
  }

  /** The text up to the next tag. */
  characters(): string {
    const from = this.at;
    const found = this.text.indexOf('<', from);
    this.at = found < 0 ? this.text.length : found;
    return this.resolve(this.text.slice(from, this.at), from);
  }

  attributeValue(): string {
    if (!this.take('"') && !this.take("'")) this.fail('expected a quote');
    const from = this.at;
    const raw = this.until(this.text.charAt(from - 1));
    if (raw.includes('<')) this.fail('a "<" in an attribute', from + raw.indexOf('<'));
    return this.resolve(/[\t\n]/.test(raw) ? normalised(raw, true) : raw, from);
  }

  /** Skips a DOCTYPE. What it declares is never used, so no entity is expanded or fetched. */
  skipDocumentType(): void {
    let inSubset = false;
    while (this.at < this.text.length) {
      const character = this.text.charAt(this.at++);
      if (character === '"' || character === "'") this.until(character);
      else if (character === '<' && this.take('!--')) this.until('-->');
      else if (character === '<' && this.take('?')) this.until('?>');
      else if (character === '[' || character === ']') inSubset = character === '[';
      else if (character === '>' && !inSubset) return;
    }
    this.fail("the document type doesn't end");
  }

  private resolve(raw: string, offset: number): string {
    let resolved = '';
    let from = 0;
    for (let at = raw.indexOf('&'); at >= 0; at = raw.indexOf('&', from)) {
      REFERENCE.lastIndex = at;
      const reference = REFERENCE.exec(raw) ?? this.fail('a "&" that starts no reference', offset + at);
      resolved += raw.slice(from, at) + this.meaning(reference, offset + at);
      from = REFERENCE.lastIndex;
    }
    return from === 0 ? raw : resolved + raw.slice(from);
  }

  private meaning([, hex, decimal, entity]: RegExpExecArray, at: number): string {
    if (entity !== undefined)
      return PREDEFINED.get(entity) ?? this.overLimit(`the entity &${entity}; isn't expanded`, at);
    const code = hex === undefined ? Number(decimal) : Number.parseInt(hex, 16);
    return isCharacter(code) ? String.fromCodePoint(code) : this.fail('a character that XML forbids', at);
  }
}
