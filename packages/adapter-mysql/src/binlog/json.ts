// A JSON value must come out the same from a query, which gives text, and from the binlog, which gives MySQL's binary form.

const LONG_NUMBER = /[\d.]{16}/;
const STRING_OR_NUMBER = /"(?:[^"\\]+|\\.)*"|-?\d[\d.eE+-]*/g;
const LITERALS: readonly (boolean | null)[] = [null, true, false];
const DIGITS_PER_WORD = 9;
const BYTES_FOR_DIGITS: readonly number[] = [0, 1, 1, 2, 2, 3, 3, 4, 4, 4];
const TYPE = { decimal: 246, timestamp: 7, date: 10, time: 11, datetime: 12 } as const;

/** A number if JavaScript can hold it exactly, and else its text. */
export function exactNumber(text: string): number | string {
  const number = Number(text);
  if (text.length < 16) return number;
  if (/^-?\d+$/.test(text)) return Number.isSafeInteger(number) ? number : text;
  const digits = (written: string): string => written.replace(/e.*|[-.]/gi, '').replace(/^0+|0+$/g, '');
  return digits(text) === digits(number.toExponential()) ? number : text;
}

export function parseJsonText(text: string): unknown {
  if (!LONG_NUMBER.test(text)) return JSON.parse(text);
  const quoteInexact = (token: string): string =>
    token[0] !== '"' && exactNumber(token) === token ? `"${token}"` : token;
  return JSON.parse(text.replace(STRING_OR_NUMBER, quoteInexact));
}

export function parseJsonBinary(bytes: Buffer): unknown {
  return bytes.length === 0 ? null : valueAt(bytes, bytes.readUInt8(0), 1);
}

function valueAt(bytes: Buffer, type: number, at: number): unknown {
  if (type <= 3) return containerAt(bytes, type < 2, type % 2 === 1 ? 4 : 2, at);
  if (type === 4) return LITERALS[bytes.readUInt8(at)];
  if (type === 5) return bytes.readInt16LE(at);
  if (type === 6) return bytes.readUInt16LE(at);
  if (type === 7) return bytes.readInt32LE(at);
  if (type === 8) return bytes.readUInt32LE(at);
  if (type === 9) return exactNumber(String(bytes.readBigInt64LE(at)));
  if (type === 10) return exactNumber(String(bytes.readBigUInt64LE(at)));
  if (type === 11) return bytes.readDoubleLE(at);
  if (type === 12) return sizedAt(bytes, at).toString();
  if (type === 15) return opaque(bytes.readUInt8(at), sizedAt(bytes, at + 1));
  throw new Error(`a JSON value has the unknown type ${type}`);
}

/** A count and a size; for an object, the places of its keys; then each value's type and place, or itself if it fits. */
function containerAt(bytes: Buffer, isObject: boolean, width: number, start: number): unknown {
  const count = bytes.readUIntLE(start, width);
  const keys = start + 2 * width;
  const entries = keys + (isObject ? count * (width + 2) : 0);
  const values = Array.from({ length: count }, (_, index) => {
    const entry = entries + index * (width + 1);
    const type = bytes.readUInt8(entry);
    const isInline = type >= 4 && type <= (width === 4 ? 8 : 6);
    return valueAt(bytes, type, isInline ? entry + 1 : start + bytes.readUIntLE(entry + 1, width));
  });
  if (!isObject) return values;
  const keyOf = (index: number): string => {
    const entry = keys + index * (width + 2);
    const at = start + bytes.readUIntLE(entry, width);
    return bytes.toString('utf8', at, at + bytes.readUInt16LE(entry + width));
  };
  return Object.fromEntries(values.map((value, index) => [keyOf(index), value]));
}

function sizedAt(bytes: Buffer, start: number): Buffer {
  let length = 0;
  for (let at = start; ; at++) {
    const byte = bytes.readUInt8(at);
    length += (byte & 0x7f) * 128 ** (at - start);
    if (byte < 0x80) return bytes.subarray(at + 1, at + 1 + length);
  }
}

function opaque(type: number, bytes: Buffer): unknown {
  if (type === TYPE.decimal) return exactNumber(decimalText(bytes));
  if (type === TYPE.time) return timeText(bytes.readBigInt64LE(), 6);
  if (type === TYPE.date) return dateTimeText(bytes.readBigInt64LE()).slice(0, 10);
  if (type === TYPE.datetime || type === TYPE.timestamp) return dateTimeText(bytes.readBigInt64LE());
  return `base64:type${type}:${bytes.toString('base64').replace(/.{76}(?=.)/g, '$&\n')}`;
}

function padded(value: number | bigint, length: number): string {
  return String(value).padStart(length, '0');
}

/** From MySQL's packed form: hours, minutes and seconds in 10, 6 and 6 bits, above 24 bits of microseconds. */
export function timeText(packed: bigint, decimals: number): string {
  const size = packed < 0n ? -packed : packed;
  const clock = [(size >> 36n) & 0x3ffn, (size >> 30n) & 63n, (size >> 24n) & 63n].map((part) => padded(part, 2));
  const fraction = decimals > 0 ? `.${padded(size & 0xffffffn, 6).slice(0, decimals)}` : '';
  return (packed < 0n ? '-' : '') + clock.join(':') + fraction;
}

function dateTimeText(packed: bigint): string {
  const months = packed >> 46n;
  const date = `${padded(months / 13n, 4)}-${padded(months % 13n, 2)}-${padded((packed >> 41n) & 31n, 2)}`;
  return `${date} ${timeText(packed & ((1n << 41n) - 1n), 6)}`;
}

/** Precision and scale, then words of nine digits with a shorter one at each end. A negative has all bits flipped. */
function decimalText(bytes: Buffer): string {
  const scale = bytes.readUInt8(1);
  const whole = bytes.readUInt8(0) - scale;
  const isNegative = bytes.readUInt8(2) < 0x80;
  const words = Buffer.from(bytes.subarray(2).map((byte, at) => (isNegative ? ~byte : byte) ^ (at === 0 ? 0x80 : 0)));
  const full = (digits: number): number[] => Array(Math.floor(digits / DIGITS_PER_WORD)).fill(DIGITS_PER_WORD);
  let at = 0;
  let text = '';
  for (const digits of [whole % DIGITS_PER_WORD, ...full(whole), ...full(scale), scale % DIGITS_PER_WORD]) {
    const width = BYTES_FOR_DIGITS[digits] ?? 0;
    if (width > 0) text += padded(words.readUIntBE(at, width), digits);
    at += width;
  }
  return `${isNegative ? '-' : ''}${BigInt(text.slice(0, whole))}${scale > 0 ? `.${text.slice(whole)}` : ''}`;
}
