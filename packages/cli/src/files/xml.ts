import { Parser } from 'saxen';

/** A cell holds 32,767 characters. The parser copies what it has not understood yet with every piece. */
const TOKEN_LENGTH_MAX = 4_000_000;
const ENTITIES: Record<string, string> = { amp: '&', lt: '<', gt: '>', quot: '"', apos: "'" };
const REFERENCE = /&(?:(amp|lt|gt|quot|apos)|#(\d+|x[\da-fA-F]+));/g;

/** As they are written: pass a value that may be any text through `unescapeXml`. */
export type Attributes = Readonly<Record<string, string | undefined>>;

/** Elements are named without their prefix. */
export interface XmlVisitor {
  open(name: string, attributes: () => Attributes): void;
  text?(text: string): void;
  close?(name: string): void;
}

/** The parser's own keeps only 16 bits of a character's number, which garbles emoji and rare Chinese characters. */
export function unescapeXml(text: string): string {
  if (!text.includes('&')) return text;
  return text.replace(
    REFERENCE,
    (_, name: string, code: string) => ENTITIES[name] ?? String.fromCodePoint(Number(`0${code}`)),
  );
}

export function isTrue(text: string | undefined): boolean {
  return text === '1' || text === 'true';
}

export function localName(name: string): string {
  return name.slice(name.indexOf(':') + 1);
}

/** Yields after each piece, so that the caller can take what the visitor has gathered, or stop. */
export async function* visitXml(pieces: AsyncIterable<Buffer>, visitor: XmlVisitor): AsyncGenerator<void> {
  let [rest, sinceTag] = ['', 0];
  const decoder = new TextDecoder();
  const parser = new Parser()
    .on('openTag', (name, attributes) => {
      sinceTag = 0;
      visitor.open(localName(name), attributes);
    })
    .on('closeTag', (name) => visitor.close?.(localName(name)))
    .on('text', (text) => visitor.text?.(unescapeXml(text)))
    .on('cdata', (text) => visitor.text?.(text));
  for await (const piece of pieces) {
    sinceTag += piece.length;
    if (sinceTag > TOKEN_LENGTH_MAX) throw new Error('a text in it is too long');
    // Only whole tags go in: in half of one, the parser takes a quoted ">" for its end.
    const text = rest + decoder.decode(piece, { stream: true });
    const cut = Math.max(0, text.lastIndexOf('<'));
    parser.write(text.slice(0, cut));
    rest = text.slice(cut);
    yield;
  }
  parser.write(rest).end();
  yield;
}

export async function readXml(pieces: AsyncIterable<Buffer>, visitor: XmlVisitor): Promise<void> {
  for await (const _ of visitXml(pieces, visitor));
}
