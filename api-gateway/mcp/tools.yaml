# What a model is told. tools.c has the function of each tool.

instructions: >-
  Warren gives you Linux machines of your own, called sandboxes. Call create_sandbox once, and pass
  its sandbox_id to the other tools: files, variables and background processes last between calls.
  A sandbox reaches only the hosts that your operator has allowed, and you cannot change that. If
  a request is refused, tell the user which host you need. Before a risky step, or to try several
  ways at once, use snapshot_sandbox or fork_sandbox.

shared:
  sandbox_id: &sandbox_id {type: string, description: From create_sandbox or fork_sandbox}
  path: &path {type: string, description: "Absolute, or relative to the user's home"}
  timeout: &timeout {type: integer, minimum: 1, maximum: 3600, default: 120}
  only_sandbox: &only_sandbox
    type: object
    properties: {sandbox_id: *sandbox_id}
    required: [sandbox_id]
    additionalProperties: false
  reads: &reads {readOnlyHint: true, openWorldHint: false}
  adds: &adds {destructiveHint: false, openWorldHint: false}

tools:
  - name: create_sandbox
    title: Create a sandbox
    description: >-
      Start a new Linux machine, and get its sandbox_id. Reuse it for the whole task. It may be
      deleted after an hour without use.
    annotations: *adds
    inputSchema:
      type: object
      properties:
        snapshot: {type: string, description: "A name from snapshot_sandbox, to start from that state"}
      additionalProperties: false

  - name: run_command
    title: Run a command
    description: >-
      Run a shell command, and get its output and exit code. Each call has a new shell, with no
      stdin. Start a server in the background, as in `cmd >log 2>&1 &`. Long output is cut in the
      middle; send it to a file to keep all of it.
    inputSchema:
      type: object
      properties:
        sandbox_id: *sandbox_id
        command: {type: string, description: "For bash, or for sh where there is none"}
        cwd: {type: string, description: "The folder to run in; by default the user's home"}
        timeout_seconds: *timeout
      required: [sandbox_id, command]
      additionalProperties: false

  - name: run_code
    title: Run code
    description: >-
      Run a cell as in a notebook: variables and imports last between calls, and the value of the
      last expression is returned. Python has pandas, numpy and matplotlib, and its plots come back
      as images. At the timeout the cell is interrupted, and the state is kept.
    inputSchema:
      type: object
      properties:
        sandbox_id: *sandbox_id
        code: {type: string}
        language: {type: string, enum: [python, javascript, bash], default: python}
        timeout_seconds: *timeout
      required: [sandbox_id, code]
      additionalProperties: false

  - name: read_file
    title: Read a file
    description: >-
      Read a text file, 24 KiB at a time, or look at a PNG, JPEG or GIF image of up to 3 MiB.
    annotations: *reads
    inputSchema:
      type: object
      properties:
        sandbox_id: *sandbox_id
        path: *path
        offset: {type: integer, minimum: 0, default: 0, description: The byte to start at}
      required: [sandbox_id, path]
      additionalProperties: false

  - name: write_file
    title: Write a file
    description: Create or replace a file. Missing folders are made.
    annotations: {openWorldHint: false}
    inputSchema:
      type: object
      properties:
        sandbox_id: *sandbox_id
        path: *path
        content: {type: string}
        base64: {type: boolean, default: false, description: The content is bytes in base64}
        append: {type: boolean, default: false, description: Add to the file's end}
      required: [sandbox_id, path, content]
      additionalProperties: false

  - name: list_files
    title: List files
    description: List a folder, by default the user's home, with the sizes of its files.
    annotations: *reads
    inputSchema:
      type: object
      properties:
        sandbox_id: *sandbox_id
        path: *path
        depth: {type: integer, minimum: 1, maximum: 16, default: 1}
      required: [sandbox_id]
      additionalProperties: false

  - name: expose_port
    title: Expose a port
    description: Get a URL at which the user can reach an HTTP server that runs in the sandbox.
    annotations: {destructiveHint: false}
    inputSchema:
      type: object
      properties:
        sandbox_id: *sandbox_id
        port: {type: integer, minimum: 1, maximum: 65535}
      required: [sandbox_id, port]
      additionalProperties: false

  - name: snapshot_sandbox
    title: Snapshot a sandbox
    description: >-
      Save the sandbox's files, memory and processes, and get a name to pass to create_sandbox
      later. The sandbox runs on.
    annotations: *adds
    inputSchema: *only_sandbox

  - name: fork_sandbox
    title: Fork a sandbox
    description: >-
      Make independent copies of the sandbox as it is now, running processes included, and get a
      sandbox_id for each. The original runs on.
    annotations: *adds
    inputSchema:
      type: object
      properties:
        sandbox_id: *sandbox_id
        count: {type: integer, minimum: 1, maximum: 100, default: 1}
      required: [sandbox_id]
      additionalProperties: false

  - name: list_sandboxes
    title: List sandboxes
    description: List the sandboxes that were made with these tools, newest first.
    annotations: *reads
    inputSchema: {type: object, properties: {}, additionalProperties: false}

  - name: delete_sandbox
    title: Delete a sandbox
    description: End a sandbox that you no longer need. Its files are lost; its snapshots stay.
    annotations: {openWorldHint: false}
    inputSchema: *only_sandbox
