import assert from 'node:assert/strict'
import postgres from 'postgres'

async function work(tenant) {
  const sql = postgres(process.env.DATABASE_URL, { max: 1 })
  await sql`SELECT set_config('app.tenant', ${String(tenant)}, false)`
  for (let turn = 1; turn <= 8; turn++) {
    await sql.begin((inside) => inside`INSERT INTO ledger (amount) VALUES (${turn})`)
    // Queries that are started together are pipelined.
    const [failure, mine] = await Promise.allSettled([
      sql`SELECT 1 / ${0}::int`,
      sql`SELECT tenant, entries FROM mine`,
    ])
    assert.equal(failure.reason.code, '22012')
    assert.deepEqual([...mine.value], [{ tenant, entries: turn }])
  }
  await sql.end()
}

await Promise.all(Array.from({ length: 50 }, (_, tenant) => work(tenant)))
