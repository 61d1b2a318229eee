import { createHash, randomUUID } from 'node:crypto';
import * as Sim from '@kucun/core/simulator';

export interface JdSimulatorOptions extends Sim.SimulatorOptions {
  appKey: string;
  secret: string;
  /** If it is given, every call needs it. */
  token?: string;
}

/** What this simulator pushes for a granted refund. JD's own status is not known. */
export const REFUNDED_STATUS = '32';
/** JD's products belong to the merchant, and no shop. The simulator keeps them on this shelf. */
export const CATALOGUE = '';

type Form = Record<string, string>;
// biome-ignore lint/suspicious/noExplicitAny: whatever JSON the caller sent
type Body = Record<string, any>;

const PUSHES: Record<Sim.OrderStep, [name: string, statusId: string]> = {
  paid: ['newOrder', '32000'],
  completed: ['finishOrder', '33060'],
  cancelled: ['userCancelOrder', '20020'],
  refunded: ['afterSaleBillStatus', REFUNDED_STATUS],
};
const CODES = { signature: '10014', token: '10013', rate: '10032', system: '-10000', parameter: '10015' };
const BATCHES: Record<string, [operation: string, list: string, change: (entry: Body) => object]> = {
  'stock/batchUpdateCurrentQtys': ['stock', 'skuStockList', ({ stockQty = -1 }) => ({ stock: stockQty })],
  'venderprice/updateStationPrice': ['price', 'skuPriceInfoList', ({ price = -1 }) => ({ priceFen: price })],
  'stock/batchUpdateVendibility': ['listing', 'stockVendibilityList', ({ doSale }) => ({ listed: doSale === true })],
};

const chinaTime = new Intl.DateTimeFormat('sv-SE', {
  timeZone: 'Asia/Shanghai',
  dateStyle: 'short',
  timeStyle: 'medium',
});

function envelope(inner: object): unknown {
  return { code: '0', msg: '操作成功', data: JSON.stringify(inner) };
}

function outcomeOf(failed: readonly Sim.ItemChange[]): unknown {
  const data = failed.map(({ itemId }) => ({ outSkuId: itemId, code: 14, msg: '库存记录不存在' }));
  return envelope({ retCode: '0', retMsg: '成功', data });
}

function linesOf(lines: readonly Sim.SimulatedLine[]): object[] {
  return lines.map(({ itemId, quantity }) => ({ skuIdIsv: itemId, skuCount: quantity }));
}

export class JdSimulator extends Sim.Simulator {
  /** Change it to end the old one. */
  token: string | undefined;
  /** Pushed, and good beside the old one until it is confirmed. */
  #nextToken: string | undefined;
  protected readonly path: string = '/djapi/';
  protected override readonly countsOrdersApart: boolean = true;
  readonly #appKey: string;
  readonly #secret: string;
  /** The merchant's codes; an index is JD's id. */
  readonly #codes: string[] = [];
  readonly #hasCode: Set<string> = new Set();
  readonly #refundedOrders: Map<string, Sim.SimulatedOrder> = new Map();

  constructor({ appKey, secret, token, ...options }: JdSimulatorOptions) {
    super({ batchSize: 50, rateLimit: { requests: 300, perMs: 60_000 }, barMs: 60_000, ...options });
    this.#appKey = appKey;
    this.#secret = secret;
    this.token = token;
  }

  override put(shop: string, change: Sim.ItemChange): Sim.SimulatedItem {
    if (!this.#hasCode.has(change.itemId)) this.#codes.push(change.itemId);
    this.#hasCode.add(change.itemId);
    return super.put(shop, change);
  }

  /** A person renews the token in the portal, and JD posts it to the host. `token` changes when the host confirms it. */
  async pushToken({ url, handler = fetch }: Sim.PushTarget, venderId: string): Promise<Response> {
    this.#nextToken = randomUUID();
    const token = JSON.stringify({
      token: this.#nextToken,
      expires_in: '31104000',
      time: String(Date.now()),
      venderId,
    });
    return handler(new Request(url, { method: 'POST', body: new URLSearchParams({ token }) }));
  }

  protected understand(url: string, { sign, ...form }: Form): Sim.Understood | Sim.Refusal {
    if (sign !== this.#signature(form) || form.app_key !== this.#appKey) return 'signature';
    if (this.token !== undefined && ![this.token, this.#nextToken ?? this.token].includes(form.token ?? ''))
      return 'token';
    if (!(Math.abs(Date.parse(`${form.timestamp?.replace(' ', 'T')}+08:00`) - Date.now()) < 360_000))
      return 'parameter';
    const quota = new URL(url).pathname.slice(this.path.length);
    const body: Body = JSON.parse(form.jd_param_json ?? '');
    const batch = BATCHES[quota];
    if (batch) {
      const [operation, list, changeOf] = batch;
      const changes = body[list].map((entry: Body) => ({ itemId: entry.outSkuId, ...changeOf(entry) }));
      return { operation, quota, shop: body.outStationNo ?? body.stationNo, changes, reply: outcomeOf };
    }
    if (quota === 'pms/addSku' || quota === 'pms/updateSku') {
      const changes = [{ itemId: body.outSkuId, name: body.skuName, priceFen: body.skuPrice }];
      const reply = (failed: readonly unknown[]): unknown =>
        envelope({ code: '0', result: { resultCode: String(failed.length) } });
      return { operation: quota === 'pms/addSku' ? 'create' : 'update', quota, shop: CATALOGUE, changes, reply };
    }
    if (quota === 'ApplicationService/verificationUpdateToken') {
      if (body.oldToken !== this.token || body.newToken !== this.#nextToken) return 'parameter';
      const reply = (): unknown => {
        [this.token, this.#nextToken] = [this.#nextToken, undefined];
        return envelope({ code: '0' });
      };
      return { operation: 'token', quota, shop: '', reply };
    }
    const [operation, inner] = this.#read(quota, body) ?? [];
    return operation && inner ? { operation, quota, shop: '', reply: () => envelope(inner) } : 'parameter';
  }

  protected refuse(refusal: Sim.Refusal): unknown {
    if (refusal === 'unknown-item') return envelope({ retCode: '14', retMsg: '库存记录不存在' });
    return { code: CODES[refusal], msg: refusal };
  }

  protected pushOf({ url, order, step, refund }: Sim.PushedStep): Sim.SignedPush {
    const [name, statusId] = PUSHES[step];
    if (step === 'refunded') this.#refundedOrders.set(refund.id, order);
    const timestamp = chinaTime.format(new Date());
    const json = JSON.stringify({ billId: step === 'refunded' ? refund.id : order.id, statusId, timestamp });
    const form = {
      token: this.token ?? '',
      app_key: this.#appKey,
      timestamp,
      format: 'json',
      v: '1.0',
      jd_param_json: json,
    };
    return { url: `${url}/djsw/${name}`, form: { ...form, sign: this.#signature(form) } };
  }

  #signature(form: Form): string {
    const pieces = Object.entries(form).sort(([left], [right]) => (left < right ? -1 : 1));
    return createHash('md5')
      .update([this.#secret, ...pieces.flat(), this.#secret].join(''))
      .digest('hex')
      .toUpperCase();
  }

  #read(endpoint: string, body: Body): [operation: string, inner: object | undefined] | undefined {
    if (endpoint === 'pms/querySkuInfos') return ['catalogue', body.pageSize > 50 ? undefined : this.#page(body)];
    if (endpoint === 'stock/queryOpenUseable') {
      return [
        'shelf',
        { retCode: '0', data: body.listBaseStockCenterRequest.flatMap((ids: Body) => this.#stockOf(ids)) },
      ];
    }
    if (endpoint === 'price/getStationInfoList') {
      const priceOf = (skuId: number): number | undefined =>
        this.shelf(body.stationNo).get(this.#codes[skuId] ?? '')?.priceFen;
      return ['prices', { code: '0', result: body.skuIds.map((skuId: number) => ({ skuId, price: priceOf(skuId) })) }];
    }
    if (endpoint === 'order/es/query') {
      const order = this.orders.get(body.orderId);
      const resultList = order ? [{ deliveryStationNo: order.shop, product: linesOf(order.lines) }] : [];
      return ['order', { code: '0', result: JSON.stringify({ resultList }) }];
    }
    const order = this.#refundedOrders.get(body.afsServiceOrder);
    if (endpoint !== 'afs/getAfsService' || !order) return undefined;
    const afsDetailList = linesOf(this.refunds.get(body.afsServiceOrder)?.lines ?? order.lines);
    return ['refund', { code: '0', result: { orderId: order.id, afsDetailList } }];
  }

  #page({ pageNo, pageSize }: Body): object {
    const start = (pageNo - 1) * pageSize;
    const skus = this.#codes.slice(start, start + pageSize).map((outSkuId, index) => ({
      skuId: start + index,
      outSkuId,
      skuName: this.shelf(CATALOGUE).get(outSkuId)?.name,
    }));
    return { code: '0', result: { count: this.#codes.length, result: JSON.stringify(skus) } };
  }

  #stockOf({ stationNo, skuId }: Body): object[] {
    const item = this.shelf(stationNo).get(this.#codes[skuId] ?? '');
    if (!item) return [];
    const { stock, ordered, listed } = item;
    return [{ skuId, usableQty: stock - ordered, lockQty: 0, orderQty: ordered, vendibility: Number(!listed) }];
  }
}

/** Listens on loopback until `close()`. */
export function jdSimulator(options: JdSimulatorOptions): Promise<JdSimulator> {
  return new JdSimulator(options).listen();
}
