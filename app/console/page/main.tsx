import { render } from 'preact';

render(<h1>oigy</h1>, document.body);
