/** The page's routing. The current view is kept in the address's fragment, so that links and the Back button work. */
import { useEffect, useState } from 'preact/hooks';

export function link(...segments: string[]): string {
  return `#/${segments.map((segment) => encodeURIComponent(segment)).join('/')}`;
}

function segmentsOf(hash: string): string[] {
  try {
    return hash.split('/').slice(1).map(decodeURIComponent);
  } catch {
    return [];
  }
}

export function usePlace(): string[] {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => {
    const follow = (): void => setHash(location.hash);
    addEventListener('hashchange', follow);
    follow();
    return () => removeEventListener('hashchange', follow);
  }, []);
  return segmentsOf(hash);
}
