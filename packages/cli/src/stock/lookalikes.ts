/** The same for codes that differ only by what typing and spreadsheets do to them: case, width, spaces, zeros in front, `.0`, a last point. */
function likeness(code: string): string {
  const plain = /^[!-~]*$/.test(code) ? code : code.normalize('NFKC').replace(/[\s\p{Cf}]/gu, '');
  const bare = plain.charCodeAt(0) > 57 ? plain : plain.replace(/^'?0*(?=.)/, '').replace(/^(\d+)\.0+$/, '$1');
  return (bare.endsWith('.') ? bare.slice(0, -1) : bare).toUpperCase();
}

/** Codes, found again by a code that looks like one of them. */
export class Lookalikes {
  readonly #byLikeness: Map<string, string> = new Map();

  constructor(codes: Iterable<string> = []) {
    for (const code of codes) this.add(code);
  }

  /** Gives the code that was there first, if it is another. */
  add(code: string): string | undefined {
    const key = likeness(code);
    const first = this.#byLikeness.get(key);
    if (first === undefined) this.#byLikeness.set(key, code);
    return first === code ? undefined : first;
  }

  find(code: string): string | undefined {
    return this.#byLikeness.size === 0 ? undefined : this.#byLikeness.get(likeness(code));
  }
}
