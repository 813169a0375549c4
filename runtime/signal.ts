/** One typed event. Listeners run synchronously, in the order in which they were added. */
export class Signal<Value = void> {
  private readonly listeners = new Set<(value: Value) => void>();

  /** Returns the function that removes the listener. */
  on(listener: (value: Value) => void): () => void {
    this.listeners.add(listener);
    return () => {
      this.listeners.delete(listener);
    };
  }

  emit(value: Value): void {
    // The loop is over a snapshot, so that a listener that adds itself again doesn't run for ever.
    for (const listener of Array.from(this.listeners)) {
      if (this.listeners.has(listener)) listener(value);
    }
  }
}
