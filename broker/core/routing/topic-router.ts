import type { Router, Routing, Rule } from './router.ts';

/** A node of the trie. Most have one child and one binding, which are kept inline to save memory accesses. */
class TrieNode<Bound> {
  firstWord: TrieNode<Bound> | undefined = undefined;
  words: Map<string, TrieNode<Bound>> | undefined = undefined;
  star: TrieNode<Bound> | undefined = undefined;
  hash: TrieNode<Bound> | undefined = undefined;
  firstBinding: Bound | undefined = undefined;
  bindings: Set<Bound> | undefined = undefined;
  /** The number of the last step that reached this node, so that no step adds it twice. */
  step = 0;

  constructor(
    readonly parent: TrieNode<Bound> | undefined,
    readonly word: string,
  ) {}

  get unused(): boolean {
    const isBound = this.firstBinding !== undefined || this.bindings !== undefined;
    return !isBound && !this.firstWord && !this.words?.size && !this.star && !this.hash;
  }

  after(word: string): TrieNode<Bound> | undefined {
    return this.firstWord?.word === word ? this.firstWord : this.words?.get(word);
  }

  bind(binding: Bound): void {
    if (this.firstBinding === undefined && this.bindings === undefined) this.firstBinding = binding;
    else if (binding !== this.firstBinding) (this.bindings ??= new Set()).add(binding);
  }

  unbind(binding: Bound): void {
    if (binding === this.firstBinding) this.firstBinding = undefined;
    this.bindings?.delete(binding);
    if (this.bindings?.size === 0) this.bindings = undefined;
  }

  /** Returns the child for a word of a pattern, and creates it if there is none. */
  child(word: string): TrieNode<Bound> {
    if (word === '*') return (this.star ??= new TrieNode(this, word));
    if (word === '#') return (this.hash ??= new TrieNode(this, word));
    const known = this.after(word);
    if (known !== undefined) return known;
    const child = new TrieNode(this, word);
    if (this.firstWord === undefined) this.firstWord = child;
    else (this.words ??= new Map()).set(word, child);
    return child;
  }

  drop(word: string): void {
    if (word === '*') this.star = undefined;
    else if (word === '#') this.hash = undefined;
    else if (this.firstWord?.word === word) this.firstWord = undefined;
    else this.words?.delete(word);
  }
}

/**
 * Routes for a `topic` exchange. The patterns form a trie, which is run as an automaton: each word of the key moves a
 * set of nodes one step. Nothing backtracks, so `#.#.#` costs no more than its three nodes. The empty key has no words.
 */
export class TopicRouter<Bound extends Rule> implements Router<Bound> {
  readonly readsKey = true;
  private readonly root = new TrieNode<Bound>(undefined, '');
  private step = 0;
  /** The current set is the first `count` of `reached`, which swaps with `spare` at each step to save allocations. */
  private reached: TrieNode<Bound>[] = [];
  private spare: TrieNode<Bound>[] = [];
  private count = 0;

  add(binding: Bound): void {
    this.nodeOf(binding.routingKey).bind(binding);
  }

  remove(binding: Bound): void {
    let node = this.nodeOf(binding.routingKey);
    node.unbind(binding);
    for (; node.parent !== undefined && node.unused; node = node.parent) node.parent.drop(node.word);
  }

  route(routingKey: string, routing: Routing<Bound>): void {
    this.beginStep();
    this.reach(this.root);
    let start = routingKey === '' ? 1 : 0;
    while (start <= routingKey.length && this.count > 0) {
      const dot = routingKey.indexOf('.', start);
      const end = dot < 0 ? routingKey.length : dot;
      this.advance(routingKey.slice(start, end));
      start = end + 1;
    }
    for (let index = 0; index < this.count; index++) {
      const { firstBinding, bindings } = this.reached[index] as TrieNode<Bound>;
      if (firstBinding !== undefined) routing.matched(firstBinding);
      if (bindings !== undefined) for (const binding of bindings) routing.matched(binding);
    }
  }

  private nodeOf(pattern: string): TrieNode<Bound> {
    const words = pattern === '' ? [] : pattern.split('.');
    return words.reduce((node, word) => node.child(word), this.root);
  }

  private beginStep(): void {
    const previous = this.reached;
    this.reached = this.spare;
    this.spare = previous;
    this.count = 0;
    this.step++;
  }

  private advance(word: string): void {
    const { reached, count } = this;
    this.beginStep();
    for (let index = 0; index < count; index++) {
      const node = reached[index] as TrieNode<Bound>;
      if (node.parent?.hash === node) this.reach(node);
      this.reach(node.star);
      this.reach(node.after(word));
    }
  }

  /** A `#` also matches no word, so the ones below a node are reached with it. */
  private reach(first: TrieNode<Bound> | undefined): void {
    for (let node = first; node !== undefined && node.step !== this.step; node = node.hash) {
      node.step = this.step;
      this.reached[this.count++] = node;
    }
  }
}
