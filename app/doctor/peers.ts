/** The doctor's check of one peer: it dials each of its addresses, and turns the outcomes into findings. */
import { messageOf } from '../../runtime/index.ts';
import { type Examination, examine, type Keyring, OwnIdentityError } from '../../topology/index.ts';
import type { NodeRow } from '../http/rows/index.ts';
import type { LinkClient } from './link-client.ts';

/** One row of the report of `oigy doctor`, about this machine or about a peer. */
export interface Finding {
  /** Only a problem makes the command fail. */
  readonly level: 'ok' | 'note' | 'problem';
  readonly subject: string;
  readonly text: string;
}

/** A member, or an address at which any broker will do. */
export interface Peer {
  readonly subject: string;
  readonly addresses: readonly string[];
  readonly member?: NodeRow;
}

export interface Examiner {
  readonly client: LinkClient;
  readonly ring: Keyring | undefined;
  /** Whether this machine's own broker is expected to answer at that address. */
  isOwn(address: string): boolean;
}

type Verdict = Pick<Finding, 'level' | 'text'>;

const problem = (text: string): Verdict => ({ level: 'problem', text });

function judge(found: Examination, member: NodeRow | undefined): Verdict {
  if (member !== undefined && found.peer !== member.id)
    return problem(
      `a broker with another identity answers there: if ${member.name} was set up afresh, run oigy forget ${member.id}`,
    );
  if (found.outcome === 'linkable')
    return { level: 'ok', text: `has the key, and speaks link version ${found.version}` };
  if (found.outcome === 'version') {
    const { ours, theirs } = found;
    const older = theirs.newestVersion < ours.oldestVersion ? 'that' : 'this';
    return problem(
      `it speaks link versions ${theirs.oldestVersion} to ${theirs.newestVersion}, and this program ${ours.oldestVersion} to ${ours.newestVersion}: upgrade ${older} one`,
    );
  }
  if (found.outcome === 'no-key')
    return { level: 'note', text: 'a broker answers, and this machine has no key to try on it' };
  return problem(
    'a broker answers, but has another federation key: one of the two belongs elsewhere or was shut out. Admit it with oigy invite and oigy join --again',
  );
}

async function tryAddress(
  examiner: Examiner,
  address: string,
  member: NodeRow | undefined,
): Promise<Verdict> {
  try {
    return judge(await examiner.client.dial(address, (at) => examine(at, examiner.ring)), member);
  } catch (error) {
    if (!(error instanceof OwnIdentityError)) return problem(messageOf(error));
    if (!examiner.isOwn(address))
      return problem("it has this broker's identity: if it is a copy, give it an empty data directory");
    return member === undefined
      ? { level: 'ok', text: 'that is this broker itself' }
      : problem('that address leads to this broker itself: set "listen" or "advertise" on the other one');
  }
}

/** A failing address is only a note if another one works, or if the member is linked some other way or expected to be away. */
export async function examinePeer(
  examiner: Examiner,
  { subject, addresses, member }: Peer,
): Promise<Finding[]> {
  const verdicts = await Promise.all(addresses.map((address) => tryAddress(examiner, address, member)));
  const answers = verdicts.some(({ level }) => level === 'ok');
  const isFine = answers || member?.running === true || member?.absence === 'away';
  const findings = verdicts.map(
    ({ level, text }, index): Finding => ({
      level: level === 'problem' && isFine ? 'note' : level,
      subject,
      text: member === undefined ? text : `${addresses[index]}: ${text}`,
    }),
  );
  if (member?.running === true && !answers) {
    const way = member.hops === 1 ? 'over a link that was made another way' : 'through other brokers';
    findings.push({ level: 'ok', subject, text: `reached ${way}` });
  }
  if (member?.absence === 'away' && !answers)
    findings.push({ level: 'ok', subject, text: 'it is away, as expected' });
  if (member?.running === false && answers)
    findings.push({
      ...problem('it answers, but has no link: if that lasts, its log says why (a copied identity, say)'),
      subject,
    });
  return findings;
}
