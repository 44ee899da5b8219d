// The reply of examples/hello.c from Fastify, with the response schema that makes it fastest.
import Fastify from 'fastify'

const schema = { response: { 200: { type: 'object', properties: { message: { type: 'string' } } } } }

const app = Fastify()
app.get('/', { schema }, (request, reply) => { reply.send({ message: 'Hello, world' }) })
await app.listen({ host: '127.0.0.1', port: Number(process.env.PORT) })
