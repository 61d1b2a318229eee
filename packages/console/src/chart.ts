import { type Html, html } from './html.ts';
import type { Visit } from './visit.ts';
import { number } from './wording.ts';

const [WIDTH, HEIGHT] = [1000, 100];

export type Point = [at: number, value: number];

export interface Series {
  name: string;
  /** Oldest first. */
  points: readonly Point[];
}

/** The next round number, whose half is round too. */
function ceiling(value: number): number {
  if (value <= 0) return 0;
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 1.2, 1.6, 2, 3, 4, 6, 8].find((factor) => factor * power >= value) ?? 10);
}

/** With `steps`, a value stands until the next, as stock does. The labels are HTML, so that only the lines stretch. */
export function chart(visit: Visit, title: string, series: readonly Series[], steps: boolean = false): Html {
  const all = series.flatMap(({ points }) => points);
  const [times, values] = [all.map(([at]) => at), all.map(([, value]) => value)];
  const [from, to] = [Math.min(...times), Math.max(...times)];
  if (!(from < to)) return html`<p class="empty plot-room">${visit.say('No figures yet.', '暂无数据。')}</p>`;
  const bottom = -ceiling(-Math.min(...values));
  const top = ceiling(Math.max(...values)) || 1;
  const x = (at: number): string => ((WIDTH * (at - from)) / (to - from)).toFixed(1);
  const y = (value: number): string => ((HEIGHT * (top - value)) / (top - bottom)).toFixed(1);
  const line = ({ points }: Series, index: number): Html | undefined => {
    const [first, ...rest] = points;
    if (!first) return undefined;
    const moves = rest.map(([at, value]) => (steps ? `H${x(at)}V${y(value)}` : `L${x(at)} ${y(value)}`));
    const path = `M${x(first[0])} ${y(first[1])}${moves.join('')}`;
    const area = index === 0 && html`<path class="area" d="${path}V${y(0)}H${x(first[0])}Z"/>`;
    return html`<g class="series-${index % 6}">${area}<path d="${path}"/></g>`;
  };
  const key = ({ name, points }: Series, index: number): Html =>
    html`<span><i class="series-${index % 6}"></i>${name} <b>${number(points.at(-1)?.[1] ?? 0)}</b></span>`;
  const label = (at: number): Html =>
    html`<span>${visit.site.zone.time(at).slice(to - from < 43_200_000 ? 11 : 0)}</span>`;
  return html`<figure class="chart">
    <div class="y">${[top, (top + bottom) / 2, bottom].map((value) => html`<span>${number(value)}</span>`)}</div>
    <svg viewBox="0 0 ${WIDTH} ${HEIGHT}" preserveAspectRatio="none" role="img" aria-label="${title}">
      <path class="grid" d="M0 0H${WIDTH}M0 ${HEIGHT / 2}H${WIDTH}M0 ${HEIGHT}H${WIDTH}"/>${series.map(line)}
    </svg>
    <div class="x">${[from, (from + to) / 2, to].map(label)}</div>
    <figcaption>${series.map(key)}</figcaption>
  </figure>`;
}
