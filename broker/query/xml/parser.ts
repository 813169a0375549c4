import { xmlText } from '../encoding.ts';
import { checkBodySize, MAX_DEPTH, MAX_NODES } from '../limits.ts';
import { MAX_NAME_LENGTH, Scanner } from './scanner.ts';
import { type Name, NO_NAME, type NodeKind, XML_NAMESPACE, XmlDocument, XmlNode } from './tree.ts';

type Attributes = ReadonlyMap<string, string>;

const isDeclaration = (name: string): boolean => name === 'xmlns' || name.startsWith('xmlns:');

/** Builds the tree of an XML document in one pass and without recursion, resolving namespaces as it goes. */
class XmlParser {
  private readonly document = new XmlDocument();
  private open = this.document.root;
  private depth = 0;
  private count = 0;
  private hasElement = false;
  /** For each prefix, its namespaces from the outermost declaration to the one in force. */
  private readonly scopes = new Map([
    ['', ['']],
    ['xml', [XML_NAMESPACE]],
  ]);

  constructor(private readonly input: Scanner) {}

  parse(): XmlDocument {
    const { input, document } = this;
    for (input.skipSpace(); input.at < input.text.length; ) {
      if (input.take('<')) this.markup();
      else this.text(input.characters());
      if (this.depth === 0) input.skipSpace();
    }
    if (this.depth > 0) input.fail(`<${this.open.written}> isn't closed`);
    if (!this.hasElement) input.fail('expected an element');
    document.root.end = document.nodes.length;
    return document;
  }

  private markup(): void {
    const { input } = this;
    const mark = input.text.charAt(input.at);
    if (mark === '/') this.endTag();
    else if (mark === '?') this.instruction();
    else if (mark !== '!') this.startTag();
    else if (input.take('!--')) this.add('comment', NO_NAME, '', input.until('-->'));
    else if (input.take('![CDATA[')) this.text(input.until(']]>'));
    else if (!this.hasElement && input.take('!DOCTYPE')) input.skipDocumentType();
    else input.fail('expected a comment or CDATA');
  }

  private instruction(): void {
    const { input } = this;
    input.expect('?');
    const target = input.name();
    input.skipSpace();
    const value = input.until('?>');
    if (target !== 'xml') this.add('instruction', this.document.intern('', target), target, value);
    else if (this.count > 0) input.fail('a late XML declaration ends');
  }

  private text(value: string): void {
    if (this.depth === 0) this.input.fail('text outside the root element ends');
    const last = this.document.nodes.at(-1) as XmlNode;
    if (last.kind === 'text' && last.parent === this.open) last.value += value;
    else if (value !== '') this.add('text', NO_NAME, '', value);
  }

  private startTag(): void {
    const { input } = this;
    if (this.depth === 0 && this.hasElement) input.fail('a second root element');
    if (++this.depth > MAX_DEPTH) input.overLimit(`elements are nested over ${MAX_DEPTH} deep`);
    this.hasElement = true;
    const written = input.name();
    const attributes = this.attributes();
    const declared = attributes && this.declare(attributes);
    const element = this.add('element', this.nameOf(written, true), written, '');
    element.name.elements.push(element);
    element.declared = declared;
    if (attributes !== undefined) element.attributes = this.attributeNodes(element, attributes);
    this.open = element;
    if (input.take('/')) this.close();
    input.expect('>');
  }

  private endTag(): void {
    const { input, open } = this;
    const from = input.at++;
    if (this.depth === 0) input.fail('an end tag without a start', from);
    const isRight = input.take(open.written);
    input.skipSpace();
    if (!isRight || !input.take('>')) input.fail(`expected </${open.written}>`, from - 1);
    this.close();
  }

  private close(): void {
    const { open } = this;
    open.end = this.document.nodes.length;
    if (open.declared !== undefined)
      for (const prefix of open.declared.keys()) this.scopes.get(prefix)?.pop();
    this.open = open.parent as XmlNode;
    this.depth--;
  }

  private attributes(): Attributes | undefined {
    const { input } = this;
    let attributes: Map<string, string> | undefined;
    while (input.skipSpace() && !'/>'.includes(input.text.charAt(input.at))) {
      const name = input.name();
      if (attributes?.has(name)) input.fail(`a second attribute ${name} ends`);
      input.skipSpace();
      input.expect('=');
      input.skipSpace();
      this.countNode();
      (attributes ??= new Map()).set(name, input.attributeValue());
    }
    return attributes;
  }

  private declare(attributes: Attributes): Attributes | undefined {
    let declared: Map<string, string> | undefined;
    for (const [name, uri] of attributes) {
      if (!isDeclaration(name)) continue;
      if (uri.length > MAX_NAME_LENGTH)
        this.input.overLimit(`a namespace of over ${MAX_NAME_LENGTH} characters`);
      const prefix = name.slice('xmlns:'.length);
      const scope = this.scopes.get(prefix) ?? [];
      scope.push(uri);
      this.scopes.set(prefix, scope);
      (declared ??= new Map()).set(prefix, uri);
    }
    return declared;
  }

  private attributeNodes(element: XmlNode, attributes: Attributes): XmlNode[] {
    const nodes: XmlNode[] = [];
    for (const [name, value] of attributes) {
      if (isDeclaration(name)) continue;
      const node = new XmlNode('attribute', element.index, element, this.nameOf(name, false), name, value);
      // Attributes sort after their element's namespace nodes, for which the lower ranks are left free.
      node.rank = 2 * MAX_NODES + nodes.push(node);
    }
    return nodes;
  }

  private nameOf(written: string, isElement: boolean): Name {
    const colon = written.indexOf(':');
    if (colon < 0 && !isElement) return this.document.intern('', written);
    const prefix = colon < 0 ? '' : written.slice(0, colon);
    const uri = this.scopes.get(prefix)?.at(-1) ?? this.input.fail(`the prefix ${prefix} isn't declared`);
    return this.document.intern(uri, written.slice(colon + 1));
  }

  private add(kind: NodeKind, name: Name, written: string, value: string): XmlNode {
    const { nodes } = this.document;
    this.countNode();
    const node = new XmlNode(kind, nodes.length, this.open, name, written, value);
    nodes.push(node);
    return node;
  }

  private countNode(): void {
    if (++this.count > MAX_NODES) this.input.overLimit(`the body has over ${MAX_NODES} nodes`);
  }
}

/** Throws a `BodyError`. */
export function parseXml(body: Buffer | string): XmlDocument {
  checkBodySize(body);
  return new XmlParser(new Scanner(xmlText(body))).parse();
}
