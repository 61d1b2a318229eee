import assert from 'node:assert/strict';
import type { StateQuery } from '@kucun/core';
import { Random } from '../random.ts';
import { collect } from '../waiting.ts';
import type { Cases, Crew } from './crew.ts';

const PIECES = ['a', 'A', ' ', '\0', '%', '_', "'", '\\', '?', '{x}', 'é', '茶', '\uffff', '😀'];

function byBytes(a: string, b: string): number {
  return Buffer.compare(Buffer.from(a), Buffer.from(b));
}

async function randomRun({ a, b, name }: Crew, seed: number): Promise<void> {
  const random = new Random(seed);
  const model = new Map<string, string>();
  const someKey = (): string => name + random.pick(PIECES) + (random.chance(50) ? random.pick(PIECES) : '');
  for (let step = 0; step < 100; step++) {
    const { state } = random.pick([a, b]);
    const [key, value, where] = [someKey(), someKey(), `seed ${seed}, step ${step}`];
    assert.equal(await state.get(key), model.get(key), where);
    if (random.chance(25)) assert.equal(await state.delete(key), model.delete(key), where);
    else await state.set(key, model.set(key, value).get(key));
    const prefix = random.chance(50) ? name : name + random.pick(PIECES);
    const [after, limit] = [random.chance(50) ? someKey() : undefined, random.between(1, 20)];
    const keys = [...model.keys()].filter((key) => key.startsWith(prefix) && byBytes(key, after ?? '') > 0);
    const entries = keys.sort(byBytes).map((key) => ({ key, value: model.get(key) }));
    assert.deepEqual(await collect(state.list({ prefix, after, limit })), entries.slice(0, limit), where);
  }
}

export function stateCases(seed: number): Cases {
  return {
    'keys are exact text, listed in the order of their code points': (crew) => randomRun(crew, seed),

    async 'values come back as they were, up to the largest key and value'({ a, b, name }) {
      const key = name + '😀'.repeat(500 - name.length);
      const values = [null, false, 0, '', '\ud800', { n: [2 ** 53 - 1, 0.1], s: "'\\茶" }, '"'.repeat(2 ** 19 - 1)];
      for (const value of values) {
        await a.state.set(key, value);
        assert.deepEqual(await b.state.get(key), value);
      }
      assert.equal(await b.state.delete(key), true);
    },

    async 'no update is lost or applied twice, from the first on'({ a, b, name }) {
      const counts = await Promise.all(
        Array.from({ length: 40 }, (_, index) => (index % 2 ? a : b).state.update<number>(name, (n = 0) => n + 1)),
      );
      assert.equal(new Set(counts).size, 40);
      assert.equal(await a.state.update(name, () => undefined), 40);
    },

    async 'a list runs over many pages'({ a, b, name }) {
      const keys = Array.from({ length: 205 }, (_, index) => `${name}/${1000 + index}`);
      await Promise.all(keys.map((key) => a.state.set(key, 1)));
      const list = async (query: StateQuery): Promise<string[]> =>
        (await collect(b.state.list({ prefix: name, ...query }))).map(({ key }) => key);
      assert.deepEqual(await list({}), keys);
      assert.deepEqual(await list({ after: keys[9], limit: 150 }), keys.slice(10, 160));
    },
  };
}
