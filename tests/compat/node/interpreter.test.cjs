// The npm SDK of the code interpreter. test_e2b_interpreter.py runs this.
const assert = require('node:assert/strict')
const { after, before, test } = require('node:test')
const { Sandbox } = require('@e2b/code-interpreter')

let sandbox

before(async () => {
  sandbox = await Sandbox.create({ timeoutMs: 3_600_000, envs: { A: 'sandbox' } })
})

after(() => sandbox.kill())

test('state lasts, and output streams', async () => {
  await sandbox.runCode('import os; x = 41')
  const lines = []
  const execution = await sandbox.runCode('print(os.environ["A"]); x + 1', {
    onStdout: (message) => lines.push(message.line),
  })
  assert.equal(execution.text, '42')
  assert.equal(lines.join(''), 'sandbox\n')
})

test('a plot is a PNG, and a table with a gap is still JSON', async () => {
  const code = 'import pandas; frame = pandas.DataFrame({"a": [1, None]}); frame.plot(); frame'
  const { results } = await sandbox.runCode(code)
  const image = Buffer.from(results.find((result) => result.png).png, 'base64')
  assert.equal(image.subarray(1, 4).toString(), 'PNG')
  assert.deepEqual(results.find((result) => result.isMainResult).data, { a: [1, null] })
})

test('a cell that outlasts its timeout is interrupted', async () => {
  await assert.rejects(sandbox.runCode('while True: pass', { timeoutMs: 1000 }))
  assert.equal((await sandbox.runCode('x')).text, '41')
})

test('contexts', async () => {
  const context = await sandbox.createCodeContext({ language: 'bash', cwd: '/tmp' })
  assert.deepEqual((await sandbox.runCode('pwd', { context })).logs.stdout, ['/tmp\n'])
  await sandbox.restartCodeContext(context)
  await sandbox.removeCodeContext(context)
  assert.ok((await sandbox.listCodeContexts()).every((each) => each.id !== context.id))
})
