import { createHash, randomUUID } from 'node:crypto';
import * as Sim from '@kucun/core/simulator';

export interface MeituanSimulatorOptions extends Sim.SimulatorOptions {
  appId: string;
  secret: string;
  /** If it is given, every call needs the access token, and `oauth/token` replaces both. */
  token?: { accessToken: string; refreshToken: string };
}

type Form = Record<string, string>;

interface Food {
  app_spu_code: string;
  name?: string;
  skus?: { sku_id: string; stock?: string; price?: string }[];
}

const ERRORS: Record<Sim.Refusal, [code: number, msg: string]> = {
  signature: [703, '签名验证错误'],
  token: [4001, 'token已过期'],
  rate: [711, '接口调用过于频繁'],
  system: [700, '系统异常'],
  parameter: [705, '参数格式错误'],
  'unknown-item': [805, '不存在此商品'],
};
const WRITES: Form = { 'retail/sku/stock': 'stock', 'retail/sku/price': 'price', 'retail/batchinitdata': 'create' };

function outcomeOf(failed: readonly Sim.ItemChange[]): unknown {
  const errors = failed.map(({ productId, itemId }) => ({
    app_spu_code: productId,
    sku_id: itemId,
    code: 1015,
    msg: '不存在此SKU',
  }));
  return { data: 'ok', result_code: failed.length > 0 ? 2 : 1, msg: '', error_list: errors };
}

function changesOf({ app_spu_code: productId, name, skus = [{ sku_id: productId }] }: Food): Sim.ItemChange[] {
  return skus.map(({ sku_id: itemId, stock, price }) => ({
    itemId,
    productId,
    name,
    stock: stock === undefined ? undefined : Number(stock),
    priceFen: price === undefined ? undefined : /^\d+(\.\d\d?)?$/.test(price) ? Math.round(Number(price) * 100) : -1,
  }));
}

export class MeituanSimulator extends Sim.Simulator {
  protected readonly path: string = '/api/v1/';
  readonly #appId: string;
  readonly #secret: string;
  #token: MeituanSimulatorOptions['token'];

  constructor({ appId, secret, token, ...options }: MeituanSimulatorOptions) {
    super({ batchSize: 200, rateLimit: { requests: 20, perMs: 1000 }, barMs: 0, ...options });
    this.#appId = appId;
    this.#secret = secret;
    this.#token = token;
  }

  /** The refresh token still works. */
  expireToken(): void {
    this.#token &&= { ...this.#token, accessToken: randomUUID() };
  }

  protected understand(url: string, { sig, ...form }: Form): Sim.Understood | Sim.Refusal {
    if (sig !== this.#signature(url, form) || form.app_id !== this.#appId) return 'signature';
    if (!(Math.abs(Number(form.timestamp) - Date.now() / 1000) < 600)) return 'parameter';
    const endpoint = new URL(url).pathname.slice(this.path.length);
    const shop = form.app_poi_code ?? '';
    const heading = { quota: '', shop };
    if (endpoint === 'oauth/token') return { ...heading, operation: 'token', reply: () => this.#refresh(form) };
    if (this.#token && form.access_token !== this.#token.accessToken) return 'token';
    if (endpoint === 'retail/list') return { ...heading, operation: 'catalogue', reply: () => this.#page(shop, form) };
    if (endpoint === 'order/getOrderDetail') {
      const order = this.orders.get(form.order_id ?? '');
      return order ? { ...heading, operation: 'order', reply: () => ({ data: this.#orderForm(order) }) } : 'parameter';
    }
    const foods: Food[] = JSON.parse(form.food_data ?? '');
    const operation = WRITES[endpoint];
    if (operation) return { ...heading, operation, changes: foods.flatMap(changesOf), reply: outcomeOf };
    if (endpoint !== 'retail/sellStatus') return 'parameter';
    const changes = foods.flatMap(({ app_spu_code: productId }) => {
      const variants = [...this.shelf(shop).values()].filter((item) => item.productId === productId);
      const itemIds = variants.length > 0 ? variants.map(({ itemId }) => itemId) : [productId];
      return itemIds.map((itemId) => ({ itemId, productId, listed: form.sell_status === '0' }));
    });
    return { ...heading, operation: 'listing', changes, reply: outcomeOf };
  }

  protected refuse(refusal: Sim.Refusal): unknown {
    const [code, msg] = ERRORS[refusal];
    return { data: 'ng', error: { code, msg } };
  }

  protected pushOf({ url, order, step, refund }: Sim.PushedStep): Sim.SignedPush {
    const food =
      refund.lines && JSON.stringify(refund.lines.map(({ itemId, quantity }) => ({ sku_id: itemId, count: quantity })));
    const fields: Form = {
      paid: { ...this.#orderForm(order), status: '2' },
      completed: { ...this.#orderForm(order), status: '8' },
      cancelled: { reason_code: '2007', reason: '用户取消' },
      refunded: { refund_id: refund.id, notify_type: 'agree', res_type: '2', ...(food && { food }) },
    }[step];
    const form = {
      ...fields,
      order_id: order.id,
      app_id: this.#appId,
      timestamp: String(Math.floor(Date.now() / 1000)),
    };
    const encoded = Object.entries(form).map(([key, value]) => [key, encodeURIComponent(value).replaceAll('%20', '+')]);
    return { url, form: { ...Object.fromEntries(encoded), sig: this.#signature(url, form) } };
  }

  #signature(url: string, form: Form): string {
    const hash = createHash('md5').update(url);
    const pairs = Object.entries(form).sort(([left], [right]) => (left < right ? -1 : 1));
    for (const [index, [key, value]] of pairs.entries()) hash.update(`${index === 0 ? '?' : '&'}${key}=${value}`);
    return hash.update(this.#secret).digest('hex');
  }

  #refresh(form: Form): unknown {
    if (!this.#token || form.refresh_token !== this.#token.refreshToken)
      return { status: 1, message: 'refresh_token无效' };
    this.#token = { accessToken: randomUUID(), refreshToken: randomUUID() };
    const { accessToken, refreshToken } = this.#token;
    return { status: 0, access_token: accessToken, refresh_token: refreshToken, expires_in: 2_592_000 };
  }

  #page(shop: string, { offset, limit }: Form): unknown {
    const shelf = [...this.shelf(shop).values()];
    const codes = [...new Set(shelf.map(({ productId }) => productId))];
    const page = codes.slice(Number(offset), Number(offset) + Math.min(Number(limit), 200));
    const products = new Map(page.map((code): [string, Sim.SimulatedItem[]] => [code, []]));
    for (const item of shelf) products.get(item.productId)?.push(item);
    const data = [...products].map(([code, items]) => ({
      app_spu_code: code,
      name: items[0]?.name,
      is_sold_out: Number(!items[0]?.listed),
      skus: JSON.stringify(
        items.map(({ itemId, stock, priceFen }) => ({
          sku_id: itemId,
          stock: String(stock),
          price: priceFen && String(priceFen / 100),
        })),
      ),
    }));
    return { data, extra_info: { total_count: products.size } };
  }

  #orderForm({ id, shop, lines }: Sim.SimulatedOrder): Form {
    const detail = lines.map(({ itemId, quantity }) => ({
      app_food_code: this.shelf(shop).get(itemId)?.productId,
      sku_id: itemId,
      quantity,
    }));
    return { order_id: id, app_poi_code: shop, detail: JSON.stringify(detail) };
  }
}

/** Listens on loopback until `close()`. */
export function meituanSimulator(options: MeituanSimulatorOptions): Promise<MeituanSimulator> {
  return new MeituanSimulator(options).listen();
}
