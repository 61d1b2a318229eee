import { createHash, randomUUID } from 'node:crypto';
import * as Sim from '@kucun/core/simulator';

export interface ElemeSimulatorOptions extends Sim.SimulatorOptions {
  source: string;
  secret: string;
}

type Form = Record<string, string>;
// biome-ignore lint/suspicious/noExplicitAny: whatever JSON the caller sent
type Body = Record<string, any>;

// Ele.me's own codes for a spent quota and an old token are not known. These two are made up.
const ERRNOS: Record<Sim.Refusal, number | string> = {
  signature: 20114,
  token: 'simulated.token',
  rate: 'simulated.rate',
  system: 'gw.ISPInvokeError',
  parameter: 20200,
  'unknown-item': 20270,
};
const STATUSES = { completed: 9, cancelled: 10 };

function success(data: unknown): unknown {
  return { body: { errno: 0, error: 'success', data } };
}

function outcomeOf(failed: readonly Sim.ItemChange[]): unknown {
  if (failed.length === 0) return success(true);
  const list = failed.map(({ itemId }) => ({ error_no: 1, error_msg: '商品不存在', custom_sku_id: itemId }));
  return { body: { errno: 500001, error: JSON.stringify({ failed_list: list, success_list: [] }), data: '' } };
}

function writeOf(cmd: string | undefined, body: Body): [operation: string, changes: Sim.ItemChange[]] | undefined {
  const codes: string = body.custom_sku_id;
  const pairs = (field: string): Sim.ItemChange[] =>
    codes.split(';').map((pair) => ({ itemId: pair.split(':')[0] as string, [field]: Number(pair.split(':')[1]) }));
  if (cmd === 'sku.stock.update.batch') return ['stock', pairs('stock')];
  if (cmd === 'sku.price.update.batch') return ['price', pairs('priceFen')];
  if (cmd === 'sku.online' || cmd === 'sku.offline') {
    return ['listing', codes.split(',').map((itemId) => ({ itemId, listed: cmd === 'sku.online' }))];
  }
  if (cmd !== 'sku.create' && cmd !== 'sku.update') return undefined;
  return [
    cmd.slice('sku.'.length),
    [{ itemId: codes, name: body.name, stock: body.left_num, priceFen: body.sale_price }],
  ];
}

export class ElemeSimulator extends Sim.Simulator {
  protected readonly path: string = '/';
  readonly #source: string;
  readonly #secret: string;
  readonly #refundedLines: Map<string, object[]> = new Map();

  constructor({ source, secret, ...options }: ElemeSimulatorOptions) {
    super({ batchSize: 100, rateLimit: { requests: 10, perMs: 1000 }, barMs: 0, ...options });
    this.#source = source;
    this.#secret = secret;
  }

  protected understand(_: string, { sign, ...form }: Form): Sim.Understood | Sim.Refusal {
    if (sign !== this.#signature(form) || form.source !== this.#source || 'secret' in form) return 'signature';
    if (!/^[\dA-F-]{36}$/.test(form.ticket ?? '')) return 'parameter';
    const body: Body = JSON.parse(form.body ?? '');
    const heading = { quota: '', shop: body.shop_id ?? '' };
    const [operation, changes] = writeOf(form.cmd, body) ?? [];
    if (operation) return { ...heading, operation, changes, reply: outcomeOf };
    if (form.cmd === 'sku.list') return { ...heading, operation: 'catalogue', reply: () => success(this.#page(body)) };
    const order = this.orders.get(body.order_id);
    if (order && form.cmd === 'order.reverse.query') {
      return {
        ...heading,
        operation: 'refund',
        reply: () => success({ sub_reverse_order_list: this.#refundedLines.get(order.id) }),
      };
    }
    if (!order || form.cmd !== 'order.get') return 'parameter';
    const products = order.lines.map(({ itemId, quantity }) => [{ custom_sku_id: itemId, product_amount: quantity }]);
    return { ...heading, operation: 'order', reply: () => success({ shop: { id: order.shop }, products }) };
  }

  protected refuse(refusal: Sim.Refusal): unknown {
    return { body: { errno: ERRNOS[refusal], error: refusal, data: '' } };
  }

  protected pushOf({ url, order, step, refund }: Sim.PushedStep): Sim.SignedPush {
    const [cmd, fields] =
      step === 'paid'
        ? ['order.create', {}]
        : step === 'refunded'
          ? this.#refundPush(order, refund)
          : ['order.status.push', { status: STATUSES[step] }];
    // The id goes as a number, which JSON.parse would round.
    const body = JSON.stringify({ order_id: 0, ...fields }).replace('0', order.id);
    const timestamp = String(Math.floor(Date.now() / 1000));
    const form = {
      cmd,
      source: this.#source,
      version: '3',
      timestamp,
      ticket: randomUUID().toUpperCase(),
      encrypt: '',
      body,
    };
    return { url, form: { ...form, sign: this.#signature(form) } };
  }

  #refundPush(
    order: Sim.SimulatedOrder,
    { id, lines = order.lines }: Sim.SimulatedRefund,
  ): [cmd: string, fields: object] {
    const others = (this.#refundedLines.get(order.id) ?? []).filter((line: Body) => line.refund_order_id !== id);
    const own = lines.map(({ itemId, quantity }) => ({
      refund_order_id: id,
      custom_sku_id: itemId,
      refund_quantity: quantity,
    }));
    this.#refundedLines.set(order.id, [...others, ...own]);
    return ['order.reverse.push', { refund_order_id: id, cur_reverse_event: { refund_status: 50 } }];
  }

  #signature(form: Form): string {
    const all: Form = { secret: this.#secret, ...form };
    const pairs = Object.keys(all)
      .sort()
      .map((key) => [key, all[key]].join('='));
    return createHash('md5').update(pairs.join('&'), 'utf8').digest('hex').toUpperCase();
  }

  #page({ shop_id: shop, page, pagesize }: Body): object {
    const items = [...this.shelf(shop).values()];
    const list = items
      .slice((page - 1) * pagesize, page * pagesize)
      .map(({ itemId, name, stock, priceFen, listed }) => ({
        custom_sku_id: itemId,
        name,
        left_num: stock,
        sale_price: priceFen,
        status: Number(listed),
      }));
    return { total: items.length, page, pages: Math.ceil(items.length / pagesize), list };
  }
}

/** Listens on loopback until `close()`. */
export function elemeSimulator(options: ElemeSimulatorOptions): Promise<ElemeSimulator> {
  return new ElemeSimulator(options).listen();
}
