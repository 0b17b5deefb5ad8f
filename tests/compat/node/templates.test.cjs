// The npm SDK's templates. test_e2b_templates.py runs this in an empty folder.
const assert = require('node:assert/strict')
const { writeFileSync } = require('node:fs')
const { test } = require('node:test')
const { Template } = require('e2b')

const { PARENT, NAME } = process.env

test('a template is built and tagged', async () => {
  writeFileSync('word', 'copied\n')
  const template = Template({ fileContextPath: process.cwd() })
    .fromTemplate(PARENT)
    .copy('word', '/word')
    .runCmd('cat /word')
  const log = []
  const built = await Template.build(template, `${NAME}:v1`, {
    cpuCount: 1,
    memoryMB: 256,
    onBuildLogs: (entry) => log.push(entry.message),
  })
  assert.ok(log.includes('copied'), log.join('\n'))
  assert.equal((await Template.getBuildStatus(built)).status, 'ready')
  assert.ok(await Template.exists(NAME))
  assert.ok(!(await Template.aliasExists(`${NAME}:v2`)))

  assert.equal((await Template.assignTags(`${NAME}:v1`, 'v2')).buildId, built.buildId)
  await Template.removeTags(NAME, 'v1')
  assert.deepEqual(
    (await Template.getTags(NAME)).map(({ tag }) => tag),
    ['v2'],
  )
})

test('what Warren lacks is refused', async () => {
  const template = Template().fromGCPRegistry('localhost/a', { serviceAccountJSON: {} })
  await assert.rejects(Template.buildInBackground(template, NAME), /'gcp' are not supported/)
})
