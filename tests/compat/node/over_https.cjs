// For test_e2b_https.py: prints the protocol of each TLS connection that the SDK made.
const assert = require('node:assert/strict')
const { subscribe } = require('node:diagnostics_channel')
const { Sandbox } = require('e2b')

const protocols = {}
subscribe('undici:client:connected', ({ socket }) => {
  protocols[socket.servername.split(/[-.]/)[0]] ??= socket.alpnProtocol
})

async function use(sandbox) {
  const text = 'x'.repeat(3_000_000)
  await sandbox.files.write('page', text)
  assert.ok((await sandbox.commands.run('cat page')).stdout === text)
  assert.ok((await (await fetch(await sandbox.downloadUrl('page'))).text()) === text)

  const command = await sandbox.commands.run('head -c 2', { background: true, stdin: true })
  const input = sandbox.commands.streamInput(command.pid)
  await input.send('ok')
  assert.equal((await command.wait()).stdout, 'ok')
  await input.close()

  await new Promise((onStdout, onError) => {
    const server = 'python3 -u -m http.server 8000'
    sandbox.commands.run(server, { onStdout }).catch(onError)
  })
  assert.ok((await (await fetch(`https://${sandbox.getHost(8000)}/page`)).text()) === text)
}

async function main() {
  const sandbox = await Sandbox.create()
  try {
    await use(sandbox)
  } finally {
    await sandbox.kill()
  }
  console.log(JSON.stringify(protocols))
}

main()
