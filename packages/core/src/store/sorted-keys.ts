import { OrderedMap } from '@js-sdsl/ordered-map';
import type { KeyRange } from './port.ts';

/** The memory store's index. */
export class SortedKeys {
  readonly #keys: OrderedMap<string, true> = new OrderedMap();

  add(key: string): void {
    this.#keys.setElement(key, true);
  }

  delete(key: string): void {
    this.#keys.eraseElementByKey(key);
  }

  within({ prefix, after, limit }: KeyRange): string[] {
    const keys: string[] = [];
    const end = this.#keys.end();
    const place = after === undefined ? this.#keys.lowerBound(prefix) : this.#keys.upperBound(after);
    for (; keys.length < limit && !place.equals(end) && place.pointer[0].startsWith(prefix); place.next()) {
      keys.push(place.pointer[0]);
    }
    return keys;
  }
}
