// The npm SDK. test_e2b_node.py runs this, with the environment of its cluster.
const assert = require('node:assert/strict')
const { randomBytes, randomUUID } = require('node:crypto')
const { after, before, test } = require('node:test')
const { setTimeout: delay } = require('node:timers/promises')
const e2b = require('e2b')

const { Sandbox } = e2b
const ODD_NAME = 'données 日本 🙂 +%20#".txt'
const DEADLINE_MS = 120_000

let shared

async function until(condition) {
  const deadline = Date.now() + DEADLINE_MS
  while (!(await condition())) {
    assert.ok(Date.now() < deadline, `waited too long for ${condition}`)
    await delay(50)
  }
}

async function create(context, options) {
  const sandbox = await Sandbox.create(options)
  context.after(() => sandbox.kill())
  return sandbox
}

before(async () => {
  shared = await Sandbox.create({ timeoutMs: 3_600_000 })
})

after(() => shared.kill())

test('lifecycle', async (context) => {
  const metadata = { 'a b': `c&d ${randomUUID()}` }
  const options = { metadata, envs: { A: '1' }, idempotencyKey: randomUUID() }
  const sandbox = await create(context, options)
  const info = await sandbox.getInfo()
  assert.deepEqual([info.state, info.name, info.metadata], ['running', 'base', metadata])
  assert.equal(Math.round((info.endAt - info.startedAt) / 100_000), 3)
  assert.equal((await Sandbox.getFullInfo(sandbox.sandboxId)).sandboxId, sandbox.sandboxId)
  assert.match(sandbox.getHost(80), new RegExp(`^80-${sandbox.sandboxId}\\.localhost:\\d+$`))
  assert.equal((await sandbox.getMetrics())[0].cpuCount, 1)
  await sandbox.setTimeout(1_000_000)
  assert.ok((await sandbox.getInfo()).endAt - info.startedAt >= 1_000_000)

  const stream = await sandbox.commands.run('sleep 600', { background: true })
  assert.equal(await sandbox.pause(), true)
  await assert.rejects(stream.wait(), e2b.SandboxNotRunningError)
  assert.equal(await sandbox.betaPause(), false)
  await assert.rejects(sandbox.files.read('a'), e2b.SandboxNotRunningError)
  const paginator = Sandbox.list({ query: { metadata, state: ['running', 'paused'] } })
  assert.deepEqual((await paginator.nextItems()).map((each) => each.state), ['paused'])
  assert.equal(paginator.hasNext, false)

  const again = await Sandbox.connect(sandbox.sandboxId)
  assert.equal((await again.commands.run('echo $A')).stdout, '1\n')
  const doomed = await sandbox.commands.connect(stream.pid)
  assert.equal(await sandbox.kill(), true)
  await assert.rejects(doomed.wait(), e2b.SandboxNotRunningError)
  assert.equal(await sandbox.isRunning(), false)
  assert.equal(await sandbox.kill(), false)
  await assert.rejects(sandbox.connect(), e2b.SandboxNotFoundError)
})

test('snapshots and forks', async () => {
  await shared.files.write('/dev/shm/note', 'saved')
  const { snapshotId } = await shared.createSnapshot()
  const paginator = shared.listSnapshots()
  const listed = await paginator.nextItems()
  assert.deepEqual(listed.map((snapshot) => snapshot.snapshotId), [snapshotId])
  for (const sandbox of [await Sandbox.create(snapshotId), ...(await shared.fork({ timeoutMs: 300000 }))]) {
    assert.equal(await sandbox.files.read('/dev/shm/note'), 'saved')
    await sandbox.kill()
  }
  assert.equal(await Sandbox.deleteSnapshot(snapshotId), true)
})

test('what Warren lacks is refused', async () => {
  const calls = [
    () => Sandbox.create({ network: { httpsPorts: [443] } }),
    () => e2b.Volume.create('a'),
  ]
  for (const call of calls) {
    await assert.rejects(call(), /not supported/, String(call))
  }
})

test('commands', async () => {
  const { commands } = shared
  const result = await commands.run('echo $USER $PWD', { user: 'root', cwd: '/etc' })
  assert.equal(result.stdout, 'root /etc\n')
  await assert.rejects(commands.run('echo no >&2; exit 3'), { exitCode: 3, stderr: 'no\n' })
  await assert.rejects(commands.run('sleep 600', { timeoutMs: 500 }), e2b.TimeoutError)
  await assert.rejects(commands.run('true', { cwd: '/no/where' }), e2b.InvalidArgumentError)

  const sleeper = await commands.run('sleep 600', { background: true })
  await sleeper.disconnect()
  assert.ok((await commands.list()).some((process) => process.pid === sleeper.pid))
  assert.equal(await sleeper.kill(), true)
  assert.equal(await commands.kill(sleeper.pid), false)
})

test('stdin, sent and streamed', async () => {
  const { commands } = shared
  const command = await commands.run('cat', { background: true, stdin: true })
  await commands.sendStdin(command.pid, 'a')
  await command.sendStdin('b')
  const input = commands.streamInput(command.pid)
  await input.send('c')
  await until(() => command.stdout === 'abc')
  const large = 'd'.repeat(2_000_000)
  await input.send(large)
  await input.send('e')
  await input.close()
  await commands.closeStdin(command.pid)
  assert.ok((await command.wait()).stdout === `abc${large}e`)
  await assert.rejects(command.closeStdin(), e2b.NotFoundError)
  await assert.rejects(commands.streamInput(999_999).close(), e2b.NotFoundError)
})

test('terminals', async () => {
  const { pty } = shared
  let screen = ''
  let second = ''
  const { pid } = await pty.create({ cols: 120, rows: 40, onData: (data) => (screen += Buffer.from(data)) })
  await pty.sendInput(pid, Buffer.from('stty size\n'))
  await until(() => screen.includes('40 120'))
  const follower = await pty.connect(pid, { onData: (data) => (second += Buffer.from(data)) })
  await pty.resize(pid, { cols: 90, rows: 30 })
  const input = pty.streamInput(pid)
  await input.send('stty size\n')
  await until(() => second.includes('30 90'))
  await input.close()
  assert.equal(await pty.kill(pid), true)
  await assert.rejects(follower.wait(), { exitCode: -1 })
})

test('files', async () => {
  const { files } = shared
  const content = randomBytes(1 << 20)
  for (const options of [{}, { gzip: true }, { useOctetStream: true }]) {
    await files.write('f/random', new Blob([content]), options)
    assert.ok(content.equals(await files.read('f/random', { format: 'bytes' })))
  }
  await files.write('f/random', new Blob(['']).stream(), { metadata: { Kind: 'empty' } })
  assert.equal((await files.read('f/random', { format: 'blob' })).size, 0)
  assert.deepEqual((await files.getInfo('f/random')).metadata, { kind: 'empty' })

  const paths = [1, 2].map((number) => `/home/user/odd/${number}${ODD_NAME}`)
  await files.writeFiles(paths.map((path) => ({ path, data: path })))
  assert.deepEqual((await files.list('odd')).map((entry) => entry.path), paths)
  assert.equal(await new Response(await files.read(paths[1], { format: 'stream' })).text(), paths[1])
  assert.equal((await files.rename(paths[0], ODD_NAME)).name, ODD_NAME)
  assert.deepEqual([await files.makeDir('odd/d'), await files.makeDir('odd/d')], [true, false])
  await files.remove('odd')
  assert.equal(await files.exists('odd'), false)
  await assert.rejects(files.read('odd'), e2b.FileNotFoundError)

  await shared.commands.run('ln -s nothing broken')
  const link = await files.getInfo('broken')
  assert.deepEqual([link.type, link.symlinkTarget], ['symlink', '/home/user/nothing'])
})

test('watching', async () => {
  const { files } = shared
  const events = []
  await files.makeDir('watched')
  const watch = await files.watchDir('watched', (event) => events.push(event), { includeEntry: true })
  await files.write('watched/a', 'x')
  await until(() => events.some((event) => event.type === 'write' && event.entry.name === 'a'))
  await watch.stop()
})

test('signed URLs', async () => {
  const body = new FormData()
  body.append('file', new Blob(['signed']), 'ignored')
  const url = await shared.uploadUrl(ODD_NAME, { user: 'root', useSignatureExpiration: 600 })
  assert.equal((await fetch(url, { method: 'POST', body })).status, 200)
  const answer = await fetch(await shared.downloadUrl(`/root/${ODD_NAME}`))
  assert.equal(await answer.text(), 'signed')
})

test('git', async () => {
  const { git, files } = shared
  const [origin, first, second] = ['o', 'a', 'b'].map((name) => `/home/user/git/${name}`)
  await git.configureUser('A Tester', 'tester@example.test')
  await git.setConfig('pull.rebase', 'true')
  assert.equal(await git.getConfig('user.name'), 'A Tester')
  await git.dangerouslyAuthenticate({ username: 'name', password: 'password', host: 'git.test' })
  await git.init(origin, { bare: true, initialBranch: 'main' })
  await git.init(first, { initialBranch: 'main' })
  await git.remoteAdd(first, 'origin', origin)
  assert.equal(await git.remoteGet(first, 'origin'), origin)
  await files.write(`${first}/a`, 'one')
  await git.add(first)
  await git.commit(first, 'First')
  await git.push(first, { remote: 'origin', branch: 'main' })
  await git.clone(origin, { path: second })
  await git.pull(second)
  await git.createBranch(second, 'topic')
  await git.checkoutBranch(second, 'main')
  assert.deepEqual((await git.branches(second)).branches, ['main', 'topic'])
  await git.deleteBranch(second, 'topic')
  await files.write(`${second}/a`, 'two')
  assert.equal((await git.status(second)).isClean, false)
  await git.restore(second, { paths: ['a'] })
  await git.reset(second, { mode: 'hard' })
  assert.equal(await files.read(`${second}/a`), 'one')
})
