import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from 'node:crypto';
import { invalidInput } from '../support/errors.ts';

const ALGORITHM = 'aes-256-gcm';
const KEY_LENGTH_MIN = 32;

function derive(key: unknown): Buffer {
  if (typeof key !== 'string' || key.length < KEY_LENGTH_MIN) {
    throw invalidInput(`encryptionKey must be a random string of at least ${KEY_LENGTH_MIN} characters.`);
  }
  return Buffer.from(hkdfSync('sha256', key, '', 'kucun sync secrets', 32));
}

/** Each secret is bound to its row's key, so one cannot be moved to another account. */
export class Cipher {
  readonly #keys: readonly Buffer[];

  constructor(keys: string | readonly string[] | undefined, isVolatile: boolean) {
    this.#keys = keys === undefined && isVolatile ? [randomBytes(32)] : [keys ?? []].flat().map(derive);
  }

  get hasKey(): boolean {
    return this.#keys.length > 0;
  }

  requireKey(): Buffer {
    if (this.#keys[0]) return this.#keys[0];
    throw invalidInput('Give the sync client an encryptionKey: secrets are stored only encrypted.');
  }

  seal(value: unknown, place: string): string {
    const key = this.requireKey();
    const nonce = randomBytes(12);
    const cipher = createCipheriv(ALGORITHM, key, nonce).setAAD(Buffer.from(place));
    const body = Buffer.concat([cipher.update(JSON.stringify(value)), cipher.final()]);
    return [nonce, cipher.getAuthTag(), body].map((part) => part.toString('base64url')).join('.');
  }

  open<Value>(sealed: string, place: string): Value {
    const [nonce, tag, body] = sealed.split('.').map((part) => Buffer.from(part, 'base64url')) as [
      Buffer,
      Buffer,
      Buffer,
    ];
    for (const key of this.#keys) {
      try {
        const decipher = createDecipheriv(ALGORITHM, key, nonce, { authTagLength: 16 });
        decipher.setAAD(Buffer.from(place)).setAuthTag(tag);
        return JSON.parse(Buffer.concat([decipher.update(body), decipher.final()]).toString());
      } catch {
        // It may be under an older key.
      }
    }
    throw invalidInput(`No encryptionKey opens the stored secret ${place}. Give the key that it was stored with.`);
  }
}
