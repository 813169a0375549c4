/** Moves a map's first entry to its end, for fairness: the channel or consumer that wakes first may fill the output. */
export function rotate<Key, Value>(map: Map<Key, Value>): void {
  if (map.size < 2) return;
  for (const [key, value] of map) {
    map.delete(key);
    map.set(key, value);
    return;
  }
}
