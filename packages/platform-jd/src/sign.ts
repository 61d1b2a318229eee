import { createDecipheriv } from 'node:crypto';
import { md5, type SignInput, sortedPairs } from '@kucun/core/platform';

/** The signature of a request with these parameters. */
export function sign({ secret, params }: SignInput): string {
  const { sign: _, encrypt_jd_param_json: _encrypted, ...signed } = params;
  return md5(secret + sortedPairs(signed, '', '') + secret).toUpperCase();
}

/** AES-128-CBC, padded with zeros. `undefined` if the text or the secret does not fit. */
export function decrypt(base64: string, secret: string): string | undefined {
  try {
    const decipher = createDecipheriv('aes-128-cbc', secret.slice(0, 16), secret.slice(16, 32)).setAutoPadding(false);
    const plain = Buffer.concat([decipher.update(base64, 'base64'), decipher.final()]);
    return plain.toString('utf8', 0, plain.findLastIndex((byte) => byte !== 0) + 1);
  } catch {
    return undefined;
  }
}
