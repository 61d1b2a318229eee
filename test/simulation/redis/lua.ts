import { LUA_REGISTRYINDEX, LuaType, LuaWasm } from 'wasmoon';
import { type Reply, ReplyError } from './keyspace.ts';

type Json = string | number | boolean | null | Json[] | { [name: string]: Json };
type Execute = (command: string, args: string[]) => Reply;
type Native = (...parameters: (number | bigint)[]) => number;

const SCRATCH_BYTES = 1 << 20;
/** Redis has Lua 5.1. Like it, this refuses a global that is not there. */
const SETUP = `
unpack = table.unpack
redis, cjson = { call = call }, { encode = encode, decode = decode }
setmetatable(_G, { __index = function(_, name) error("Add " .. name .. " to the simulation's Lua.") end })`;

const { module } = await LuaWasm.initialize();
// Lua's C API itself: wasmoon's own conversions would take most of a seed's time.
const native = (name: string): Native => Reflect.get(module, `_${name}`);
const [pushString, pushInteger, pushNumber, pushBoolean, pushNil, pushFunction, createTable] = [
  ...['lua_pushlstring', 'lua_pushinteger', 'lua_pushnumber', 'lua_pushboolean', 'lua_pushnil', 'lua_pushcclosure'],
  'lua_createtable',
].map(native) as [Native, Native, Native, Native, Native, Native, Native];
const [typeAt, stringAt, numberAt, booleanAt, lengthAt, next] = [
  ...['lua_type', 'lua_tolstring', 'lua_tonumberx', 'lua_toboolean', 'lua_rawlen', 'lua_next'],
].map(native) as [Native, Native, Native, Native, Native, Native];
const [rawGet, rawSet, getTop, setTop, protectedCall] = [
  ...['lua_rawget', 'lua_rawset', 'lua_gettop', 'lua_settop', 'lua_pcallk'],
].map(native) as [Native, Native, Native, Native, Native];

const state = native('luaL_newstate')();
const scratch = module._malloc(SCRATCH_BYTES);
const compiled: Map<string, number> = new Map();
let memory = Buffer.from(module.HEAPU8.buffer);
let execute: Execute;
let fault: unknown;

function heap(): Buffer {
  if (memory.length === 0) memory = Buffer.from(module.HEAPU8.buffer);
  return memory;
}

function write(text: string): number {
  if (text.length * 3 >= SCRATCH_BYTES) throw new Error("A text is too long for the simulation's Lua.");
  const bytes = heap().write(text, scratch);
  memory[scratch + bytes] = 0;
  return bytes;
}

/** Redis gives a script `false` for a null. */
function push(value: Json): void {
  if (typeof value === 'string') pushString(state, scratch, write(value));
  else if (Number.isInteger(value)) pushInteger(state, BigInt(value as number));
  else if (typeof value === 'number') pushNumber(state, value);
  else if (typeof value === 'boolean' || value === null) pushBoolean(state, Number(value));
  else if (Array.isArray(value)) {
    createTable(state, value.length, 0);
    for (let index = 0; index < value.length; index++) setMember(index + 1, value[index] as Json);
  } else {
    createTable(state, 0, 0);
    for (const [name, member] of Object.entries(value)) setMember(name, member);
  }
}

function setMember(name: string | number, value: Json): void {
  if (typeof name === 'number') pushNumber(state, name);
  else push(name);
  push(value);
  rawSet(state, -3);
}

function pop(): Json {
  const value = read(getTop(state));
  setTop(state, -2);
  return value;
}

function read(place: number): Json {
  switch (typeAt(state, place)) {
    case LuaType.String: {
      const start = stringAt(state, place, scratch);
      return heap().toString('utf8', start, start + memory.readUInt32LE(scratch));
    }
    case LuaType.Number:
      return numberAt(state, place, 0);
    case LuaType.Boolean:
      return booleanAt(state, place) === 1;
    case LuaType.Table:
      return readTable(place);
    default:
      return null;
  }
}

function readTable(place: number): Json {
  const items: Json[] = [];
  for (let index = 1, length = Number(lengthAt(state, place)); index <= length; index++) {
    pushNumber(state, index);
    rawGet(state, place);
    items.push(pop());
  }
  if (items.length > 0) return items;
  const members: Record<string, Json> = {};
  for (pushNil(state); next(state, place); ) {
    const value = pop();
    members[read(getTop(state)) as string] = value;
  }
  return members;
}

function toReply(value: Json): Reply {
  if (Array.isArray(value)) return value.map(toReply);
  if (typeof value === 'boolean') return value ? 1 : null;
  if (typeof value === 'number') return Math.trunc(value);
  return value !== null && typeof value === 'object' ? [] : value;
}

function setGlobal(name: string): void {
  write(name);
  native('lua_setglobal')(state, scratch);
}

function define(name: string, body: (parameters: Json[]) => Json): void {
  function callable(): number {
    const parameters: Json[] = [];
    for (let place = 1, top = getTop(state); place <= top; place++) parameters.push(read(place));
    try {
      push(body(parameters));
      return 1;
    } catch (error) {
      fault = error;
    }
    pushNil(state);
    return native('lua_error')(state);
  }
  pushFunction(state, module.addFunction(callable, 'ii'), 0);
  setGlobal(name);
}

function call(source: string): Json {
  if (!compiled.has(source)) {
    write(source);
    if (native('luaL_loadstring')(state, scratch) !== 0) throw new Error(String(pop()));
    compiled.set(source, native('luaL_ref')(state, LUA_REGISTRYINDEX));
  }
  pushNumber(state, compiled.get(source) as number);
  rawGet(state, LUA_REGISTRYINDEX);
  fault = undefined;
  const failed = protectedCall(state, 0, 1, 0, 0, 0) !== 0;
  const result = pop();
  if (failed) throw fault ?? new Error(`A script failed: ${result}`);
  return result;
}

native('luaL_openlibs')(state);
define('call', ([command, ...args]) => {
  if (args.some((arg) => typeof arg !== 'string' && typeof arg !== 'number'))
    throw new ReplyError('ERR Lua redis lib command arguments must be strings or integers');
  return execute(command as string, args.map(String));
});
define('encode', ([value]) => JSON.stringify(value));
define('decode', ([text]) => JSON.parse(text as string));
call(SETUP);

/** Runs one of the product's scripts, as `EVAL` does. */
export function evaluate(source: string, keys: string[], args: string[], commands: Execute): Reply {
  execute = commands;
  push(keys);
  setGlobal('KEYS');
  push(args);
  setGlobal('ARGV');
  return toReply(call(source));
}
