// Usage: CASE COUNT FOLDER. The twin of bench/programs/runtime.c: prints the nanoseconds of CPU that
// one operation takes, on all threads, after a warm-up.
import { execFile } from 'node:child_process';
import fs from 'node:fs';
import { pipeline } from 'node:stream/promises';
import { Worker } from 'node:worker_threads';
import { LRUCache } from 'lru-cache';

const WIDTH = 64;
const KEYS = 5000;

// Keeps `width` operations in flight. Callbacks are Node's cheapest way to do that.
const repeat = (width, operation) => (count) =>
  new Promise((resolve, reject) => {
    let unstarted = count - width;
    const done = (error) => {
      if (error) reject(error);
      else if (--count === 0) resolve();
      else if (unstarted-- > 0) operation(done);
    };
    for (let i = 0; i < width; i++) operation(done);
  });

const inBatches = (size, schedule) => (count) =>
  repeat(1, (done) => {
    let due = size;
    const callback = () => --due === 0 && done();
    for (let i = 0; i < size; i++) schedule(callback, i);
  })(Math.ceil(count / size));

const cases = {
  timer: () => inBatches(10000, (callback, i) => setTimeout(callback, 1 + (i % 4))),
  immediate: () => inBatches(WIDTH, (callback) => setImmediate(callback)),
  switch: () => (count) =>
    Promise.all(Array.from({ length: WIDTH }, async () => {
      while (count-- > 0) await null;
    })),
  call: () => {
    const nothing = async () => {};
    return async (count) => {
      while (count-- > 0) await nothing();
    };
  },
  lane: () => repeat(WIDTH, (done) => fs.fstat(1, done)),
  worker: () => {
    const worker = new Worker(
      `const { parentPort } = require('node:worker_threads');
       parentPort.on('message', (job) => parentPort.postMessage(job));`,
      { eval: true },
    );
    let waiting;
    worker.on('message', () => waiting());
    return repeat(1, (done) => {
      waiting = done;
      worker.postMessage('a short job');
    });
  },
  spawn: () => repeat(1, (done) => execFile('/bin/true', { timeout: 15000 }, done)),
  read: () => repeat(WIDTH, (done) => fs.readFile('small', done)),
  copy: () => async (count) => {
    while (count-- > 0) await pipeline(fs.createReadStream('large'), fs.createWriteStream('/dev/null'));
  },
  cache: () => {
    const cache = new LRUCache({ max: 10000, ttl: 60000 });
    for (let i = 0; i < KEYS; i++) cache.set(`project:${i}`, '{"name": "a project"}');
    return (count) => {
      while (count-- > 0) if (!cache.get(`project:${(count * 7) % KEYS}`)) throw new Error('a miss');
    };
  },
};

const [name, count, folder] = process.argv.slice(2);
process.chdir(folder);
const run = cases[name]();
await run(Math.ceil(count / 4));
const start = process.cpuUsage();
await run(Number(count));
const { user, system } = process.cpuUsage(start);
console.log((1000 * (user + system)) / count);
process.exit();
