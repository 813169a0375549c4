import { backUp, restore } from '../../backup/index.ts';
import { type RemoteFlags, settingsOf } from '../command.ts';
import { bytesText, counted, tell } from '../output.ts';
import { complain } from '../terminal.ts';
import { AMISS } from './flags.ts';

export async function backUpTo(file: string, flags: RemoteFlags): Promise<void> {
  const { data } = await settingsOf({ data: flags.data, config: flags.config });
  const { files, made_at } = await backUp(data, file);
  const bytes = files.reduce((sum, each) => sum + each.bytes, 0);
  tell(
    flags,
    { file, data, bytes, made_at },
    `Copied ${bytesText(bytes)} from ${data} to ${file}. It holds the federation key: keep it secret.`,
  );
}

export async function restoreFrom(file: string, flags: RemoteFlags): Promise<number> {
  const { data } = await settingsOf({ data: flags.data, config: flags.config });
  const { made_at, queues, messages, damage } = await restore(file, data);
  const contents = `${counted(messages, 'message')} in ${counted(queues, 'queue')}`;
  tell(
    flags,
    { file, data, made_at, queues, messages, damage },
    `Restored ${data} as it was at ${made_at}, with ${contents}.`,
  );
  for (const problem of new Set(damage))
    complain(`the broker's files were damaged when they were copied: ${problem}`);
  return damage.length === 0 ? 0 : AMISS;
}
