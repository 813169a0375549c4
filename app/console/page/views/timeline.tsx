/** Shows the record of a recovery as a timeline: who noticed the failure, who proposed what, and what moved. */
import type { ComponentChildren, JSX } from 'preact';
import { count, duration, listed, plural } from '../format.ts';
import { Badge, BrokerName, BrokerNames, Icon } from '../parts/index.ts';
import type { Phase, Proposal, Recovery } from '../rows.ts';

const PHASES: readonly Phase[] = ['detection', 'wait', 'check', 'planning', 'arbitration', 'execution'];
const MOST_MOVES = 5;

const CAUSES = {
  closed: 'its link closed',
  silent: 'its link fell silent',
  unreachable: 'no route was left',
} as const;

/**
 * The time from the failure to the end of a phase. Detection counts only for a link that fell silent, since one that
 * closes is noticed at once.
 */
function elapsedMs({ evidence, phases_ms: phases }: Recovery, until: Phase): number {
  const passed = PHASES.slice(evidence.cause === 'silent' ? 0 : 1, PHASES.indexOf(until) + 1);
  return passed.reduce((sum, phase) => sum + phases[phase], 0);
}

interface StepProps {
  readonly recovery: Recovery;
  /** The step comes at the end of this phase. */
  readonly after: Phase;
  readonly title: string;
  readonly tone?: string;
  readonly children: ComponentChildren;
}

function Step({ recovery, after, title, tone, children }: StepProps): JSX.Element {
  return (
    <li class={tone}>
      <div class="row">
        <h3>{title}</h3>
        <span class="quiet">{duration(Math.round(elapsedMs(recovery, after)))}</span>
      </div>
      {children}
    </li>
  );
}

function Offer({ proposal, isAccepted }: { proposal: Proposal; isAccepted: boolean }): JSX.Element {
  const homes = proposal.candidates.filter((each) => each.move_count > 0).map(({ broker }) => broker);
  return (
    <li class={isAccepted ? 'offer accepted' : 'offer'}>
      <p>
        <BrokerName name={proposal.proposer} /> proposed <BrokerNames names={homes} none="new links" />
      </p>
      {isAccepted && <Badge tone="accent">accepted</Badge>}
      <span class="score" title="Score, of 100">
        {proposal.score.toFixed(1)}
      </span>
    </li>
  );
}

function Outcome({ recovery: { moves, move_count: total, links } }: { recovery: Recovery }): JSX.Element {
  return (
    <ul class="plain-list moves">
      {moves.slice(0, MOST_MOVES).map(({ entity, to, has_data: hasData }) => (
        <li key={entity}>
          <bdi title={entity}>{entity}</bdi> <Icon name="arrow" /> <BrokerName name={to} />{' '}
          {!hasData && <Badge tone="warn">no copy</Badge>}
        </li>
      ))}
      {total > MOST_MOVES && <li class="quiet">and {count(total - MOST_MOVES)} more</li>}
      {links.length > 0 && <li>New links: {listed(links.map(({ from, to }) => `${from}–${to}`))}</li>}
    </ul>
  );
}

export function Timeline({ recovery }: { recovery: Recovery }): JSX.Element {
  const { evidence, proposals, mechanism } = recovery;
  const failed = <BrokerName name={recovery.failed} />;
  const probers = evidence.probes.map(({ from }) => from);
  return (
    <>
      <p class="took">
        <strong>{duration(Math.round(elapsedMs(recovery, 'execution')))}</strong>
        <span class="quiet">to recover</span>
        <Badge>{mechanism === 'backstop' ? 'backstop' : `${mechanism} mode`}</Badge>
      </p>
      <ol class="timeline">
        <Step recovery={recovery} after="detection" title="Noticed" tone="bad">
          <p>
            <BrokerName name={evidence.noticed_by} /> lost {failed}: {CAUSES[evidence.cause]}.
          </p>
        </Step>
        {probers.length > 0 && (
          <Step recovery={recovery} after="check" title="Checked">
            <p>No answer to probes from {listed(probers)}.</p>
          </Step>
        )}
        <Step
          recovery={recovery}
          after="planning"
          title={mechanism === 'landmark' ? 'Planned by the landmark' : 'Proposed'}
        >
          <ul class="plain-list">
            {proposals.map((proposal, index) => (
              <Offer
                key={proposal.proposer}
                proposal={proposal}
                isAccepted={index === 0 && mechanism !== 'landmark'}
              />
            ))}
          </ul>
        </Step>
        {mechanism !== 'landmark' && (
          <Step recovery={recovery} after="arbitration" title="Arbitrated">
            <p>
              <BrokerName name={recovery.arbitrator} /> accepted{' '}
              {recovery.winner === recovery.arbitrator ? (
                'its own proposal'
              ) : (
                <>
                  the proposal of <BrokerName name={recovery.winner} />
                </>
              )}
              .
            </p>
          </Step>
        )}
        <Step
          recovery={recovery}
          after="execution"
          title={recovery.move_count === 0 ? 'Linked anew' : plural(recovery.move_count, 'new home')}
          tone="good"
        >
          <Outcome recovery={recovery} />
        </Step>
      </ol>
    </>
  );
}
