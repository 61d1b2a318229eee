export type { KafkaClient } from './client.ts';
export { type KafkaQueue, type KafkaQueueOptions, kafkaQueue } from './kafka-queue.ts';
