import { parseCursor } from '../store/cursor.ts';

/** A router's cursor is `name=cursor` for each store, joined by `&`. Any other is one place with no name. */
export function placesIn(cursor: string): [name: string | undefined, place: string][] {
  return cursor.split('&').map((part) => {
    const [first = '', second] = part.split('=');
    return second === undefined ? [undefined, first] : [first, second];
  });
}

/** Whether a reader at `cursor` has read all that is in front of `other`. */
export function covers(cursor: string, other: string): boolean {
  const reached = new Map(placesIn(cursor).map(([name, place]) => [name, parseCursor(place).position]));
  return placesIn(other).every(([name, place]) => (reached.get(name) ?? 0) >= parseCursor(place).position);
}
