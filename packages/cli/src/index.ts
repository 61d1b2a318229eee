export { type Config, defineConfig, type Host, type Setup } from './config/config.ts';
