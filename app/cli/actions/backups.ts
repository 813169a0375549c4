/** What `oigy backup` and `oigy restore` do: they choose the paths, call app/backup and report the result. */
import { existsSync, fchmodSync, fstatSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { SetupError } from '../../../runtime/index.ts';
import { backUp, findSettingsFile, restore } from '../../backup/index.ts';
import { commandWith, configurationFile, fileOf, loadSettings, namedFile } from '../../settings/index.ts';
import { type RemoteFlags, settingsOf } from '../declare/index.ts';
import { AMISS, bytesText, complain, counted, jsonText, printable, tell, written } from '../output/index.ts';

const STANDARD_STREAM = '-';

/** The absolute path of the settings file that the operator has named, if any. */
const givenFile = (flags: RemoteFlags): string | undefined =>
  namedFile(flags) === undefined ? undefined : fileOf(flags);

async function writeToOutput(archive: AsyncIterable<Buffer>): Promise<void> {
  const { fd, isTTY } = process.stdout;
  if (isTTY) throw new SetupError("a backup can't go to a terminal: redirect it, or give a file's name");
  const output = fstatSync(fd);
  // The shell made the file, probably readable by everybody, and a backup holds the federation key.
  if (output.isFile() && [0, output.uid].includes(process.getuid?.() ?? -1)) fchmodSync(fd, 0o600);
  for await (const chunk of archive) await written(chunk);
}

export async function backUpTo(file: string, flags: RemoteFlags): Promise<void> {
  const { data } = await settingsOf({ data: flags.data, config: flags.config });
  // With --data, the file in the working directory may be another broker's.
  const isUsual = flags.data === undefined && configurationFile(flags) !== undefined;
  const config = isUsual ? fileOf(flags) : (givenFile(flags) ?? (await findSettingsFile(data)));
  const isToOutput = file === STANDARD_STREAM;
  const { files, made_at, settings } = await backUp(data, isToOutput ? writeToOutput : file, config);
  const bytes = files.reduce((sum, each) => sum + each.bytes, 0);
  const result = { file, data, config: settings === undefined ? null : config, bytes, made_at };
  const from = settings === undefined ? data : `${data}, and ${config},`;
  const text = `Copied ${bytesText(bytes)} from ${from} to ${isToOutput ? 'standard output' : file}. It holds the federation key: keep it secret.`;
  if (isToOutput) process.stderr.write(`${flags.json ? jsonText(result) : printable(text)}\n`);
  else tell(flags, result, text);
}

/** The data directory to restore to. If the named settings file doesn't exist yet, the data go beside it. */
async function directoryFor(flags: RemoteFlags, config: string | undefined): Promise<string> {
  if (config === undefined || existsSync(config))
    return (await settingsOf({ data: flags.data, config: flags.config })).data;
  const data = flags.data ?? (process.env.OIGY_DATA || join(dirname(config), 'oigy-data'));
  return (await loadSettings({ data }, {})).data;
}

export async function restoreFrom(file: string, flags: RemoteFlags): Promise<number> {
  const named = givenFile(flags);
  const data = await directoryFor(flags, named);
  if (file === STANDARD_STREAM && process.stdin.isTTY)
    throw new SetupError("a backup can't come from a terminal: redirect the input, or give a file's name");
  const source = file === STANDARD_STREAM ? process.stdin : file;
  const { made_at, name, config, queues, messages, damage, notes } = await restore(source, data, named);
  const contents = `${counted(messages, 'message')} in ${counted(queues, 'queue')}`;
  const next =
    config === undefined
      ? `No settings file came with it: start the broker${name === undefined ? '' : `, ${name},`} with the ports that it had.`
      : `Its settings are in ${config}: start the broker with "${commandWith(config, 'start')}", or as a service.`;
  tell(
    flags,
    { file, data, name: name ?? null, config: config ?? null, made_at, queues, messages, damage },
    `Restored ${data} as it was at ${made_at}, with ${contents}. ${next}`,
  );
  for (const note of notes) complain(note);
  for (const problem of new Set(damage))
    complain(`the broker's files were damaged when they were copied: ${problem}`);
  return damage.length === 0 ? 0 : AMISS;
}
