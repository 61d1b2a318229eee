import { md5, type SignInput, sortedPairs } from '@kucun/core/platform';

/** `url` has no query. */
export function sign({ url = '', secret, params }: SignInput): string {
  const { sig: _, img_data: _image, ...signed } = params;
  return md5(`${url}?${sortedPairs(signed, '=', '&')}${secret}`);
}
