import assert from 'node:assert/strict'
import pg from 'pg'

const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL, max: 50 })

async function work(tenant) {
  const client = await pool.connect()
  await client.query("SELECT set_config('app.tenant', $1, false)", [tenant])
  for (let turn = 1; turn <= 8; turn++) {
    await client.query('BEGIN')
    await client.query({ name: 'add', text: 'INSERT INTO ledger (amount) VALUES ($1)', values: [turn] })
    await client.query('COMMIT')
    await assert.rejects(client.query('SELECT 1 / $1', [0]), { code: '22012' })
    const { rows } = await client.query({ name: 'mine', text: 'SELECT tenant, entries FROM mine' })
    assert.deepEqual(rows, [{ tenant, entries: turn }])
  }
  client.release()
}

await Promise.all(Array.from({ length: 50 }, (_, tenant) => work(tenant)))
await pool.end()
