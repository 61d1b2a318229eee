import type { OtherProcess } from '../../harness/processes.ts';
import type { Bench, Contestant, Turn } from '../../harness/suite.ts';
import { together } from '../../harness/turns.ts';
import { compareBooks } from './books.ts';
import Desk, { type DeskOptions, type SellerName, type Work } from './desk.ts';

export const usualSkuCount: number = 10_000;
/** For all of a contestant's processes together. */
const connections: number = 32;

/** The desks that share one database. The first also stocks it and reads its books. */
export type Team = [Desk, ...Desk[]];

export interface TeamOptions {
  /** A desk in each of these. Default: one desk, in this process. */
  processes?: OtherProcess[];
  skuCount?: number;
}

export async function openTeam(bench: Bench, seller: SellerName, options: TeamOptions = {}): Promise<Team> {
  const { processes = [undefined], skuCount = usualSkuCount } = options;
  const mysqlUrl = await bench.mysqlDatabase();
  const redis = seller === 'redlock' ? await bench.redisSpace() : undefined;
  const open = async (other: OtherProcess | undefined, stream: number): Promise<Desk> => {
    const settings: DeskOptions = {
      seller,
      mysqlUrl,
      redis,
      poolSize: connections / processes.length,
      skuCount,
      stream,
    };
    const desk = other ? await other.create<Desk>(new URL('./desk.ts', import.meta.url), settings) : new Desk(settings);
    bench.defer(() => desk.close());
    return desk;
  };
  const team = (await Promise.all(processes.map(open))) as Team;
  await team[0].setUp();
  return team;
}

export async function checkBooks(team: Team): Promise<void> {
  for (const desk of team) await desk.probe();
  compareBooks(await team[0].stored(), await Promise.all(team.map((desk) => desk.acknowledged())));
}

export function contestant(name: string, team: Team, work: Work): Contestant {
  return {
    name,
    async turn(durationMs: number): Promise<Turn> {
      await team[0].restock();
      return together(team.map((desk) => desk.turn(work, durationMs)));
    },
    check: () => checkBooks(team),
  };
}
