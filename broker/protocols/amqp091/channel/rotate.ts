/** Moves a map's first entry to its end. Whoever is woken first may take all the room, so they take turns. */
export function rotate<Key, Value>(map: Map<Key, Value>): void {
  if (map.size < 2) return;
  for (const [key, value] of map) {
    map.delete(key);
    map.set(key, value);
    return;
  }
}
