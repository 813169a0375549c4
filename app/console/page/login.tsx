import type { JSX } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import type { SessionUser } from '../shapes.ts';
import { logIn } from './api.ts';
import { useAction } from './hooks.ts';
import { Failure, Field, Form, Notice } from './parts/index.ts';

/** The login form. `hasEnded` adds a notice that the last session has expired. */
export function Login(props: { hasEnded: boolean; onLogin: (user: SessionUser) => void }): JSX.Element {
  const { run, isBusy, error } = useAction<void>();
  const first = useRef<HTMLInputElement>(null);
  useEffect(() => {
    document.title = 'Log in · oigy';
    first.current?.focus();
  }, []);
  return (
    <main class="login">
      <Form
        class="card"
        onSubmit={(field) => run(async () => props.onLogin(await logIn(field('name'), field('password'))))}
      >
        <img src="icon.svg" alt="" width="44" height="44" />
        <h1>Log in to oigy</h1>
        <p class="quiet">With the same user as your AMQP clients.</p>
        {props.hasEnded && error === undefined && <Notice tone="warn">Your session has ended.</Notice>}
        <Field label="User">
          <input ref={first} name="name" required autocomplete="username" autocapitalize="none" />
        </Field>
        <Field label="Password">
          <input name="password" type="password" required autocomplete="current-password" />
        </Field>
        <Failure error={error} />
        <button type="submit" class="button primary" aria-busy={isBusy}>
          Log in
        </button>
      </Form>
      <p class="quiet">Until there is an administrator, guest / guest works on the broker's own machine.</p>
    </main>
  );
}
