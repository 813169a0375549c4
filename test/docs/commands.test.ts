/** The reference has the commands, flags and settings that the program has, and no others. */
import { expect, test, vi } from 'vitest';
import { run } from '../../app/cli/index.ts';
import { loadSettings } from '../../app/settings/index.ts';
import * as features from '../../features/index.ts';
import { allOf, codeIn, distinct, rowsOf } from './manual.ts';

/** What `--help` prints. It runs in this process, since a process for each command would take seconds. */
async function helpOf(words) {
  const write = vi.spyOn(process.stdout, 'write').mockReturnValue(true);
  try {
    await run([...words, '--help'], 'oigy', Object.values(features));
    return write.mock.calls.map(([text]) => text).join('');
  } finally {
    write.mockRestore();
  }
}

/** The flags of each command that has no subcommands, by its words. */
async function commandsUnder(words): Promise<Record<string, string[]>> {
  const help = await helpOf(words);
  if (!/^Usage: .*\[command\]/.test(help)) return { [words.join(' ')]: allOf(/^ {2}(--[\w-]+)/gm, help) };
  const commands = {};
  for (const name of allOf(/^ {2}([a-z][a-z-]*)(?: [[<]\S+)* {2}/gm, help)) {
    if (name !== 'help') Object.assign(commands, await commandsUnder([...words, name]));
  }
  return commands;
}

const COMMANDS = await commandsUnder([]);
const ROWS = rowsOf('docs/reference/commands.md');
const COMMON = ROWS.filter(({ section }) => section === 'Common flags').flatMap(({ cells }) =>
  codeIn(cells[0]),
);
const DOCUMENTED = ROWS.flatMap(({ cells }) =>
  allOf(/^`oigy((?: [a-z][a-z-]*)+)/g, cells[0]).map((words) => ({ name: words.trim(), text: cells[1] })),
);
const SETTINGS = rowsOf('docs/reference/settings.md')
  .filter(({ section }) => section === 'All settings')
  .map(({ cells }) => ({ name: codeIn(cells[0])[0], usual: codeIn(cells[1])[0], text: cells[1] }));

const settingsWith = (flags) => loadSettings({ config: '/dev/null', ...flags }, {});

test('commands.md lists each command once', () => {
  expect(DOCUMENTED.map(({ name }) => name).sort()).toEqual(Object.keys(COMMANDS).sort());
});

test.each(DOCUMENTED.filter(({ name }) => name !== 'start'))(
  'it names the flags of oigy $name',
  ({ name, text }) => {
    expect(distinct(allOf(/`(--[\w-]+)`/g, text))).toEqual(
      distinct(COMMANDS[name].filter((flag) => !COMMON.includes(flag))),
    );
  },
);

test('the common flags are those of a command that has no others', () => {
  expect(distinct(COMMON)).toEqual(distinct(COMMANDS['queues purge']));
});

test('settings.md lists each setting once', async () => {
  expect(SETTINGS.map(({ name }) => name).sort()).toEqual(Object.keys(await settingsWith({})).sort());
});

test('the flags of oigy start are the settings, except the secret ones', () => {
  const flags = SETTINGS.filter(({ name }) => !['key', 'user', 'password'].includes(name)).map(({ name }) =>
    name === 'mdns' ? '--no-mdns' : `--${name}`,
  );
  expect(distinct(COMMANDS.start)).toEqual(distinct(['--config', ...flags]));
});

test.each(SETTINGS.filter(({ text }) => text.startsWith('`')))(
  'the default of $name is $usual',
  async ({ name, usual }) => {
    expect(await settingsWith({ [name]: usual })).toEqual(await settingsWith({}));
  },
);
