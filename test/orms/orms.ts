import { drizzleTransaction, knexTransaction, prismaTransaction, typeormTransaction } from '@kucun/adapter-mysql';
import { PrismaMariaDb } from '@prisma/adapter-mariadb';
import { mysqlTable, varchar } from 'drizzle-orm/mysql-core';
import { drizzle } from 'drizzle-orm/mysql2';
import createKnex from 'knex';
import { createPool } from 'mysql2/promise';
import { DataSource } from 'typeorm';
import { PrismaClient } from './generated/client.ts';

// Each gives `transact(work)`, whose work gets the bridge and a way to insert an order through the ORM itself.
export const orms = {
  async knex(url) {
    const knex = createKnex({ client: 'mysql2', connection: url });
    return {
      transact: (work) => knex.transaction((trx) => work(knexTransaction(trx), (id) => trx('orders').insert({ id }))),
      outside: knexTransaction(knex),
      close: () => knex.destroy(),
    };
  },

  async drizzle(url) {
    const pool = createPool(url);
    const db = drizzle({ client: pool });
    const orders = mysqlTable('orders', { id: varchar({ length: 64 }) });
    return {
      transact: (work) =>
        db.transaction((tx) => work(drizzleTransaction(tx), (id) => tx.insert(orders).values({ id }))),
      outside: drizzleTransaction(db),
      close: () => pool.end(),
    };
  },

  async typeorm(url) {
    const source = await new DataSource({ type: 'mysql', url }).initialize();
    const insert = (manager, id) =>
      manager.createQueryBuilder().insert().into('orders', ['id']).values({ id }).execute();
    return {
      transact: (work) =>
        source.transaction((manager) => work(typeormTransaction(manager), (id) => insert(manager, id))),
      outside: typeormTransaction(source.manager),
      close: () => source.destroy(),
    };
  },

  async prisma(url, options = { useTextProtocol: true }) {
    const { hostname: host, port, username: user, password, pathname } = new URL(url);
    const settings = { host, port: Number(port), user, password, database: pathname.slice(1) };
    const prisma = new PrismaClient({
      adapter: new PrismaMariaDb({ ...settings, allowPublicKeyRetrieval: true }, options),
    });
    const patience = { maxWait: 20_000, timeout: 20_000 };
    return {
      transact: (work) =>
        prisma.$transaction((tx) => work(prismaTransaction(tx), (id) => tx.order.create({ data: { id } })), patience),
      outside: prismaTransaction(prisma),
      close: () => prisma.$disconnect(),
    };
  },
};
