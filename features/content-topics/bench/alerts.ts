/** The load of `oigy bench xpath`: alerts in the Common Alerting Protocol, and XPath expressions that select them. */
import type { Random } from '../../../runtime/index.ts';

export const NAMESPACES = { cap: 'urn:oasis:names:tc:emergency:cap:1.2' };
export const ALERT_BYTES = 2048;

const SEVERITIES = ['Minor', 'Moderate', 'Severe', 'Extreme'];
const EVENTS = ['Flood', 'Fire', 'Storm', 'Quake', 'Heat', 'Frost', 'Slide', 'Smoke', 'Outage', 'Spill'];
const DISTRICTS = 50;

export interface Alert {
  readonly number: number;
  readonly sender: number;
  readonly severity: string;
  readonly event: string;
  readonly districts: readonly number[];
  readonly level: number;
  readonly hour: number;
}

/**
 * One subscriber's expression. `takes` is the same test in TypeScript, against which the broker's routing is checked.
 */
export interface Interest {
  readonly xpath: string;
  takes(alert: Alert): boolean;
}

const two = (number: number): string => String(number).padStart(2, '0');

export function alertFrom(random: Random, number: number): Alert {
  return {
    number,
    sender: random.below(40),
    severity: SEVERITIES[random.below(SEVERITIES.length)] as string,
    event: EVENTS[random.below(EVENTS.length)] as string,
    districts: Array.from({ length: 1 + random.below(3) }, () => random.below(DISTRICTS)),
    level: random.below(100),
    hour: random.below(24),
  };
}

export function xmlOf({ number, sender, severity, event, districts, level, hour }: Alert): Buffer {
  const areas = districts.map(
    (district) => `
    <area>
      <areaDesc>District ${two(district)} and its shore</areaDesc>
      <polygon>47.${district},8.1 47.${district},8.3 47.9,8.3 47.9,8.1 47.${district},8.1</polygon>
      <geocode><valueName>district</valueName><value>0${two(district)}</value></geocode>
    </area>`,
  );
  const around = (description: string): string => `<?xml version="1.0" encoding="UTF-8"?>
<alert xmlns="${NAMESPACES.cap}">
  <identifier>alert-${number}</identifier>
  <sender>office${two(sender)}@example.org</sender>
  <sent>2030-03-14T${two(hour)}:20:00+01:00</sent>
  <status>Actual</status>
  <msgType>Alert</msgType>
  <scope>Public</scope>
  <info>
    <language>en-GB</language>
    <category>Safety</category>
    <event>${event}</event>
    <responseType>Prepare</responseType>
    <urgency>Expected</urgency>
    <severity>${severity}</severity>
    <certainty>Likely</certainty>
    <eventCode><valueName>local</valueName><value>${event.toUpperCase()}</value></eventCode>
    <senderName>Civil protection, office ${two(sender)}</senderName>
    <headline>  ${event} warning,
      level ${level}  </headline>
    <description>${description}</description>
    <instruction><![CDATA[Stay indoors & keep the roads free.]]></instruction>
    <parameter><valueName>level</valueName><value>${level}</value></parameter>
    <parameter><valueName>review</valueName><value>hourly</value></parameter>${areas.join('')}
  </info>
</alert>
`;
  const room = ALERT_BYTES - around('').length;
  return Buffer.from(
    around(`Crews are at gauge ${two(level)}. `.padEnd(room, 'More will follow when it is known. ')),
  );
}

/** Ten kinds of expression, with values that follow from `n`. */
function interestsNumbered(n: number): Interest[] {
  const [event, severity] = [EVENTS[n] as string, SEVERITIES[n % SEVERITIES.length] as string];
  const of = (xpath: string, takes: Interest['takes']): Interest => ({ xpath, takes });
  return [
    of(
      `/cap:alert/cap:info[cap:event = '${event}' and cap:severity = '${severity}']`,
      (alert) => alert.event === event && alert.severity === severity,
    ),
    of(`//cap:geocode[cap:valueName = 'district'][cap:value = '0${two(n)}']`, (alert) =>
      alert.districts.includes(n),
    ),
    of(
      `//cap:info[cap:severity = 'Severe' or cap:severity = 'Extreme']/cap:area[contains(cap:areaDesc, 'District ${10 + n}')]`,
      (alert) => SEVERITIES.indexOf(alert.severity) >= 2 && alert.districts.includes(10 + n),
    ),
    of(
      `/cap:alert[cap:status = 'Actual' and starts-with(cap:sender, 'office${two(n)}@')]`,
      (alert) => alert.sender === n,
    ),
    of(
      `//cap:parameter[cap:valueName = 'level' and cap:value >= ${10 * n} and cap:value < ${10 * n + 3}]`,
      ({ level }) => level >= 10 * n && level < 10 * n + 3,
    ),
    of(`contains(//cap:description, 'gauge ${two(7 * n)}.')`, ({ level }) => level === 7 * n),
    of(
      `count(//cap:area) > 2 and //cap:eventCode/cap:value = '${event.toUpperCase()}'`,
      (alert) => alert.districts.length > 2 && alert.event === event,
    ),
    of(`//*[local-name() = 'areaDesc' and . = 'District ${20 + n} and its shore']`, (alert) =>
      alert.districts.includes(20 + n),
    ),
    of(
      `/cap:alert[substring(cap:sent, 12, 2) = ${n}]/cap:info[not(cap:severity = 'Minor')]/cap:area[last()]`,
      (alert) => alert.hour === n && alert.severity !== 'Minor',
    ),
    of(
      `//cap:headline[starts-with(translate(normalize-space(), 'FSQHO', 'fsqho'), '${event.toLowerCase()} warning, level 9')]`,
      (alert) => alert.event === event && String(alert.level).startsWith('9'),
    ),
  ];
}

export const INTERESTS: readonly Interest[] = EVENTS.flatMap((_, n) => interestsNumbered(n));
