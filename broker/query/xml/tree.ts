/** The tree of an XML document as XPath sees it. Its nodes lie in one array, where each subtree is a range. */

export const XML_NAMESPACE = 'http://www.w3.org/XML/1998/namespace';

const NAME_START =
  'A-Z_a-z\\u00c0-\\u00d6\\u00d8-\\u00f6\\u00f8-\\u02ff\\u0370-\\u037d\\u037f-\\u1fff\\u200c\\u200d' +
  '\\u2070-\\u218f\\u2c00-\\u2fef\\u3001-\\udb7f\\udc00-\\udfff\\uf900-\\ufdcf\\ufdf0-\\ufffd';
/** The source of a regular expression for a name without a colon. */
export const LOCAL_NAME = `[${NAME_START}][-.0-9\\u00b7\\u0300-\\u036f\\u203f\\u2040${NAME_START}]*`;

export type NodeKind = 'root' | 'element' | 'attribute' | 'namespace' | 'text' | 'comment' | 'instruction';

/** A document has one such object for each name of its elements and attributes, so they compare by identity. */
export interface Name {
  readonly uri: string;
  readonly local: string;
  /** In document order. */
  readonly elements: XmlNode[];
}

/** A name in an expression. */
interface SoughtName {
  readonly uri: string;
  readonly local: string;
  readonly key: string;
}

/** Using the key as a property name makes V8 intern it, so look-ups compare addresses and not a URI's characters. */
export function soughtName(uri: string, local: string): SoughtName {
  return { uri, local, key: Object.keys({ [`${local} ${uri}`]: true })[0] as string };
}

export const NO_NAME: Name = { uri: '', local: '', elements: [] };
export const NO_NODES: readonly XmlNode[] = [];

export class XmlNode {
  /** The index after its last descendant, which is its next sibling's if it has one. */
  end: number;
  /** Orders the namespaces and attributes of an element, which share its index. 0 for any other node. */
  rank = 0;
  attributes = NO_NODES;
  /** The prefixes that an element declares. */
  declared: ReadonlyMap<string, string> | undefined = undefined;

  constructor(
    readonly kind: NodeKind,
    /** The node's index in `XmlDocument.nodes`. */
    readonly index: number,
    readonly parent: XmlNode | undefined,
    readonly name: Name,
    /** The name as it was written. */
    readonly written: string,
    /** Empty for the root and for elements. */
    public value: string,
  ) {
    this.end = index + 1;
  }
}

export class XmlDocument {
  readonly root = new XmlNode('root', 0, undefined, NO_NAME, '', '');
  /** All nodes in document order, except attributes and namespaces. */
  readonly nodes = [this.root];
  private readonly names = new Map<string, Map<string, Name>>();
  private readonly found = new Map<string, Name>();

  /** Returns the document's object for a name, or `NO_NAME` if nothing in it has that name. */
  find({ uri, local, key }: SoughtName): Name {
    let name = this.found.get(key);
    if (name === undefined) this.found.set(key, (name = this.names.get(uri)?.get(local) ?? NO_NAME));
    return name;
  }

  intern(uri: string, local: string): Name {
    let names = this.names.get(uri);
    if (names === undefined) this.names.set(uri, (names = new Map()));
    let name = names.get(local);
    if (name === undefined) names.set(local, (name = { uri, local, elements: [] }));
    return name;
  }
}
