import { type JSX, render } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { SessionUser } from '../shapes.ts';
import { logOut, resume, session } from './api.ts';
import { Login } from './login.tsx';
import type { Section } from './section.ts';
import { Shell } from './shell.tsx';
import { OWN_SECTIONS } from './views/index.ts';

function Console({ known, all }: { known: SessionUser | undefined; all: Section[] }): JSX.Element {
  const [user, setUser] = useState(known);
  const [hasEnded, setHasEnded] = useState(false);
  useEffect(() => {
    if (user === undefined) return undefined;
    const end = (): void => {
      setHasEnded(true);
      setUser(undefined);
    };
    session.addEventListener('ended', end);
    return () => session.removeEventListener('ended', end);
  }, [user]);
  if (user === undefined) return <Login hasEnded={hasEnded} onLogin={setUser} />;
  const leave = (): void => {
    logOut();
    setHasEnded(false);
    setUser(undefined);
  };
  return <Shell all={all} user={user} onLogOut={leave} />;
}

/** Shows the console: the login form, or the views. The entry that bundle.ts generates calls it. */
export async function main(ofFeatures: readonly Section[]): Promise<void> {
  const all = [...OWN_SECTIONS, ...ofFeatures].sort((a, b) => a.order - b.order);
  render(
    <Console known={await resume()} all={all} />,
    document.body.appendChild(document.createElement('div')),
  );
}
