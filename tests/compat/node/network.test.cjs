// The npm SDK's network options and secrets. test_e2b_network.py runs this beside its origins.
const assert = require('node:assert/strict')
const { test } = require('node:test')
const { ALL_TRAFFIC, Sandbox, Secret } = require('e2b')

async function statusOf(sandbox, url) {
  const command = `curl -s -o /dev/null -m 60 -w '%{http_code}' ${url}; true`
  return (await sandbox.commands.run(command, { timeoutMs: 0 })).stdout
}

test('an allow list, and a secret that is rotated', async (context) => {
  await Secret.create('npm', 'value-1')
  const headers = { Authorization: `Bearer ${Secret.fill('npm')}` }
  const sandbox = await Sandbox.create({
    network: {
      allowOut: ({ rules }) => [...rules.keys()],
      denyOut: [ALL_TRAFFIC],
      rules: { 'api.test': [{ transform: { headers } }] },
    },
  })
  context.after(() => sandbox.kill())
  assert.deepEqual((await sandbox.getInfo()).network.allowOut, ['api.test'])
  assert.equal(await statusOf(sandbox, 'https://api.test/npm'), '200')
  assert.equal(await statusOf(sandbox, 'http://other.test'), '000')

  assert.equal((await Secret.update('npm', 'value-2')).version, 2)
  assert.equal(await statusOf(sandbox, 'https://api.test/npm'), '200')
  assert.equal((await Secret.getInfo('npm')).version, 2)
  const paginator = Secret.list()
  assert.ok((await paginator.nextItems()).some(({ name }) => name === 'npm'))
  assert.equal(await Secret.destroy('npm'), true)
  assert.equal(await Secret.exists('npm'), false)
  assert.equal(await statusOf(sandbox, 'https://api.test/npm'), '403')

  await sandbox.updateNetwork({})
  assert.equal(await statusOf(sandbox, 'http://other.test'), '200')
})

test('identity tokens are refused', async () => {
  const token = Secret.iamToken({ audience: 'a.test', tokenType: 'JWT-SVID' })
  await assert.rejects(Sandbox.create({ iam: { tokens: { a: token } } }), /not supported/)
})
