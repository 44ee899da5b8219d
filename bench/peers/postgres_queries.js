// programs/queries.c with postgres.js.
import { createInterface } from 'node:readline'
import { Readable } from 'node:stream'
import { finished, pipeline } from 'node:stream/promises'
import postgres from 'postgres'

const sql = postgres({ max: 1, ssl: false })
const chunk = Buffer.from(('x'.repeat(99) + '\n').repeat(500))
let id = 0
let checksum = 0

const nextId = () => (id = (id + 7919) % 100000)
const read = sql => sql`SELECT id, name FROM items WHERE id = ${nextId()}`.values()
function take (rows) {
  for (const row of rows) checksum += row[0] + row[1].charCodeAt(0)
}

const run = {
  one: async () => take(await read(sql)),
  batch: async () => (await Promise.all(Array.from({ length: 20 }, () => read(sql)))).forEach(take),
  transaction: () => sql.begin(async tx => {
    take(await read(tx))
    await tx`UPDATE counters SET total = total + 1 WHERE id = ${nextId()}`
  }),
  stream: () => sql`SELECT id, name FROM items`.values().cursor(1000, take),
  async copy_out () {
    const lines = await sql`COPY items TO STDOUT`.readable()
    await finished(lines.on('data', data => { checksum += data.length }))
  },
  copy_in: async () => pipeline(Readable.from(Array(200).fill(chunk)),
    await sql`COPY sink FROM STDIN WHERE false`.writable())
}[process.argv[2]]

const now = () => performance.now() / 1000
let number = 0
for await (const seconds of createInterface({ input: process.stdin })) {
  const began = now()
  let since = began
  let count = 0
  let longest = 0
  do {
    await run()
    const ended = now()
    longest = Math.max(longest, ended - since)
    since = ended
    count++
  } while (since - began < seconds)
  console.log(`round ${++number}: ${count} in ${since - began} s, longest ${longest} s`)
}
await sql.end()
