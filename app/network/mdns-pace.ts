/**
 * Decides how often mDNS asks on each interface. A broker that starts, or gets a new address, announces itself. So
 * asking serves only to find those that did so out of earshot, and an uplink shouldn't pay for that.
 */
import { type Attachment, type BrokerId, isOnNetwork, type Member, type Mesh } from '../../topology/index.ts';
import { hostsOf } from './whereabouts.ts';

const BRISK_MS = 3000;
/** A site's network carries about one query in this time, however many brokers it has. */
const LOCAL_MS = 10_000;
/** The longest pause of RFC 6762. */
const QUIET_MS = 3_600_000;
/** A mobile broker whose links on an interface all take longer than this is on an uplink there, and not docked. */
const DOCKED_RTT_MS = 20;

type View = Pick<Mesh, 'self' | 'members' | 'reachable' | 'distance' | 'isFar'>;

/** Where an interface leads. */
interface Survey {
  readonly name: string;
  /** To how many brokers of this site. */
  readonly near: number;
  readonly leadsFar: boolean;
  /** A far broker is on the same network, so multicast crosses the link to it. */
  readonly carriesFar: boolean;
  /** It has links now, and none is as quick as one in a dock. */
  readonly isSlow: boolean;
}

export class MdnsPace {
  /** The members that have had a link over each interface. It is remembered for the time when the link is down. */
  private readonly linkedOver = new Map<string, Set<BrokerId>>();

  /** `peersAt` lists the brokers that have a connection to one of this machine's addresses. */
  constructor(
    private readonly mesh: View,
    private readonly peersAt: (host: string) => readonly BrokerId[],
  ) {}

  /** The pause between two queries, for each interface of these attachments. */
  pausesMs(attachments: readonly Attachment[]): Map<string, number> {
    const { mesh } = this;
    const others = mesh.members().filter(({ id }) => id !== mesh.self.id);
    const names = new Set(attachments.map((each) => each.interface));
    for (const name of this.linkedOver.keys()) if (!names.has(name)) this.linkedOver.delete(name);
    const interfaces = [...names].map((name) => {
      const own = attachments.filter((each) => each.interface === name);
      return this.survey(name, own, others);
    });
    const isAlone = !others.some(({ id }) => mesh.reachable(id));
    const missesOne = others.some(({ id, mobile }) => !mobile && !mesh.isFar(id) && !mesh.reachable(id));
    const knowsItsSite = interfaces.some(({ near }) => near > 0);
    const pauseMs = ({ near, leadsFar, carriesFar, isSlow }: Survey): number => {
      if (mesh.self.mobile) return isSlow ? QUIET_MS : BRISK_MS;
      if (near === 0 && (leadsFar || knowsItsSite)) return QUIET_MS;
      if (isAlone || missesOne) return BRISK_MS;
      return near > 0 && !carriesFar ? LOCAL_MS * (near + 1) : QUIET_MS;
    };
    return new Map(interfaces.map((each) => [each.name, pauseMs(each)]));
  }

  private survey(name: string, own: readonly Attachment[], others: readonly Member[]): Survey {
    const { mesh } = this;
    const linked = own.flatMap(({ host }) => this.peersAt(host)).filter((id) => mesh.reachable(id));
    const before = this.linkedOver.get(name);
    const behind = others.filter(({ id }) => linked.includes(id) || before?.has(id));
    this.linkedOver.set(name, new Set(behind.map(({ id }) => id)));
    // An address that this machine has too, such as that of Docker's bridge, is private to each machine.
    const beside = others.filter((member) =>
      hostsOf([member]).some((peer) =>
        own.some(({ host, cidr }) => peer !== host && isOnNetwork(peer, cidr)),
      ),
    );
    const all = [...new Set([...behind, ...beside])];
    return {
      name,
      near: all.filter(({ id }) => !mesh.isFar(id)).length,
      leadsFar: all.some(({ id }) => mesh.isFar(id)),
      carriesFar: beside.some(({ id }) => mesh.isFar(id)),
      isSlow: linked.length > 0 && linked.every((id) => (mesh.distance(id)?.ms ?? 0) > DOCKED_RTT_MS),
    };
  }
}
