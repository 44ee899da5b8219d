// programs/http_server.c with Fastify, postgres.js, and the schemas that make it fastest.
import { readFileSync } from 'node:fs'
import { Agent, get } from 'node:http'
import Fastify from 'fastify'

const env = process.env
const object = properties =>
  ({ type: 'object', properties, required: Object.keys(properties), additionalProperties: false })
const array = items => ({ type: 'array', items })
const text = maxLength => ({ type: 'string', minLength: 1, maxLength })
const replying = body => ({ schema: { response: { 200: body } } })

const app = Fastify({
  https: env.TLS_CERT && { cert: readFileSync(env.TLS_CERT), key: readFileSync(env.TLS_KEY) },
  ajv: { customOptions: { coerceTypes: false, removeAdditional: false } }
})

app.get('/', replying(object({ message: { type: 'string' } })), (request, reply) => {
  reply.send({ message: 'Hello, world' })
})

let bytes
app.get('/bytes/:size', (request, reply) => {
  bytes ??= Buffer.alloc(100_000_000, 'x')
  reply.send(bytes.subarray(0, Number(request.params.size)))
})

app.addContentTypeParser('application/octet-stream', (request, body, done) => {
  let size = 0
  body.on('data', chunk => { size += chunk.length }).on('end', () => done(null, size))
})
app.post('/upload', (request, reply) => { reply.send(request.body) })

const item = object({
  id: { type: 'integer', minimum: 1, maximum: 2 ** 31 - 1 },
  name: text(200),
  price: { type: 'number' },
  tags: array(text(32))
})
app.post('/order', { schema: { body: object({ items: array(item) }) } }, (request, reply) => {
  reply.send(request.body.items.length)
})

// node:http costs much less than fetch().
const agent = new Agent({ keepAlive: true, maxFreeSockets: 512 })
const callUpstream = () => new Promise((resolve, reject) => {
  get(env.UPSTREAM_URL, { agent }, reply => {
    const chunks = []
    reply.on('data', chunk => chunks.push(chunk)).on('end', () => resolve(Buffer.concat(chunks)))
  }).on('error', reject)
})
app.get('/fan-out', async () => {
  const bodies = await Promise.all(Array.from({ length: 5 }, callUpstream))
  return bodies.reduce((size, body) => size + body.length, 0)
})

if (env.DATABASE_URL) {
  const { default: postgres } = await import('postgres')
  const sql = postgres(env.DATABASE_URL, { max: 2 }) // it pipelines, and gains from few connections
  const row = object({ id: { type: 'integer' }, name: { type: 'string' } })
  let id = 0
  app.get('/queries/:count', replying(array(row)), async request => {
    const rows = []
    for (let count = Number(request.params.count); count > 0; count--) {
      id = (id + 7919) % 100000
      rows.push((await sql`SELECT id, name FROM items WHERE id = ${id}`)[0])
    }
    return rows
  })
}

await app.listen({ host: '127.0.0.1', port: Number(env.PORT) })
