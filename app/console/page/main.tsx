import { type JSX, render } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { Visitor } from '../shapes.ts';
import { logOut, resume, session } from './api.ts';
import { Login } from './login.tsx';
import { Shell } from './shell.tsx';

function Console({ known }: { known: Visitor | undefined }): JSX.Element {
  const [visitor, setVisitor] = useState(known);
  const [hasEnded, setHasEnded] = useState(false);
  useEffect(() => {
    if (visitor === undefined) return undefined;
    const end = (): void => {
      setHasEnded(true);
      setVisitor(undefined);
    };
    session.addEventListener('ended', end);
    return () => session.removeEventListener('ended', end);
  }, [visitor]);
  if (visitor === undefined) return <Login hasEnded={hasEnded} onLogin={setVisitor} />;
  const leave = (): void => {
    logOut();
    setHasEnded(false);
    setVisitor(undefined);
  };
  return <Shell visitor={visitor} onLogOut={leave} />;
}

render(<Console known={await resume()} />, document.body.appendChild(document.createElement('div')));
