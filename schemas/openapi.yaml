openapi: 3.1.0
info:
  title: Warren
  version: "1"
  summary: A microVM for each task.
  description: |
    The native API. It is a superset of the core of SPACE's, so SPACE's clients work unchanged.

    Every answer has an `x-request-id`, which echoes the request's `x-request-id` or
    `x-correlation-id` if that is at most 128 characters of `[A-Za-z0-9._:-]`. GET routes also
    answer HEAD. Unknown request fields are ignored unless a schema forbids them, and `null` counts
    as absent. No string may hold a NUL character, the limit on a string's length counts the bytes
    of its UTF-8, and every integer must fit 64 bits with a sign. Answers may gain fields and enum
    values. Another tenant's resource is reported as 404.
  license: {name: Apache-2.0, identifier: Apache-2.0}
servers:
  - url: /
security:
  - apiKey: []

paths:
  /v1/sandboxes:
    post:
      operationId: createSandbox
      tags: [sandboxes]
      summary: Create a sandbox
      description: >
        An unknown template is 404. With an `Idempotency-Key` it is a failed operation instead.
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
        - $ref: "#/components/parameters/Prefer"
        - name: X-Space-Egress-Profiles
          in: header
          description: Adds to the default profiles or takes from them, for the sandbox's life.
          schema:
            type: string
            pattern: "^[ ,]*([+-][a-z0-9][a-z0-9-]{0,63}([ ,]+|$)){0,64}$"
            examples: [+pypi -npm]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/SandboxRequest"}}}
      responses: &accepted
        "202": {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Error"}
    get:
      operationId: listSandboxes
      tags: [sandboxes]
      summary: List sandboxes, newest first
      description: Any number of `metadata.KEY=VALUE` parameters may be added. All filters must match.
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
        - name: state
          in: query
          explode: false
          schema: {type: array, minItems: 1, items: {$ref: "#/components/schemas/SandboxState"}}
        - {name: template, in: query, schema: {type: string}}
        - {name: name, in: query, schema: {type: string}}
      responses:
        "200":
          description: A page of sandboxes.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {data: {type: array, items: {$ref: "#/components/schemas/Sandbox"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{sandbox_id}:
    parameters: &sandbox
      - $ref: "#/components/parameters/SandboxId"
    get:
      operationId: getSandbox
      tags: [sandboxes]
      summary: Read a sandbox
      responses:
        "200":
          description: The sandbox.
          content: {application/json: {schema: {$ref: "#/components/schemas/Sandbox"}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteSandbox
      tags: [sandboxes]
      summary: Delete a sandbox, whatever its state
      parameters: &lifecycle
        - $ref: "#/components/parameters/IdempotencyKey"
        - $ref: "#/components/parameters/Prefer"
      responses: *accepted
    patch:
      operationId: updateSandbox
      tags: [sandboxes]
      summary: Replace a sandbox's metadata, idle policy or network policy
      description: >
        A network policy is in force once the operation has succeeded, and for that the answer waits
        up to 25 seconds unasked.
      parameters: *lifecycle
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                metadata: {$ref: "#/components/schemas/Metadata"}
                auto_lifecycle:
                  type: object
                  required: [mode]
                  properties:
                    mode: {enum: [set, inherit_template_default]}
                    policy: {$ref: "#/components/schemas/IdlePolicy"}
                  anyOf:
                    - {properties: {mode: {const: set}}, required: [policy]}
                    - {properties: {mode: {const: inherit_template_default}}}
                network_policy:
                  type: object
                  required: [mode]
                  additionalProperties: false
                  properties:
                    mode: {enum: [set, inherit_template_default]}
                    policy: {$ref: "#/components/schemas/NetworkPolicy"}
                  anyOf:
                    - {properties: {mode: {const: set}}, required: [policy]}
                    - {properties: {mode: {const: inherit_template_default}}, maxProperties: 1}
      responses: *accepted

  /v1/sandboxes/{sandbox_id}:pause:
    parameters: *sandbox
    post:
      operationId: pauseSandbox
      tags: [sandboxes]
      summary: Freeze a sandbox; its memory stays on its node
      parameters: *lifecycle
      responses: *accepted

  /v1/sandboxes/{sandbox_id}:resume:
    parameters: *sandbox
    post:
      operationId: resumeSandbox
      tags: [sandboxes]
      summary: Let a paused sandbox run again
      parameters: *lifecycle
      responses: *accepted

  /v1/sandboxes/{sandbox_id}:wake:
    parameters: *sandbox
    post:
      operationId: wakeSandbox
      tags: [sandboxes]
      summary: Make a sandbox run, in whichever way its state calls for
      parameters: *lifecycle
      responses: *accepted

  /v1/sandboxes/{sandbox_id}:suspend:
    parameters: *sandbox
    post:
      operationId: suspendSandbox
      tags: [sandboxes]
      summary: Save a sandbox's memory and disk, and free its node
      parameters: *lifecycle
      responses: *accepted

  /v1/sandboxes/{sandbox_id}:restore:
    parameters: *sandbox
    post:
      operationId: restoreSandbox
      tags: [sandboxes]
      summary: Let a suspended sandbox run again, on any compatible node
      parameters: *lifecycle
      responses: *accepted

  /v1/sandboxes/{sandbox_id}:stop:
    parameters: *sandbox
    post:
      operationId: stopSandbox
      tags: [sandboxes]
      summary: End a sandbox's processes, and keep its disk
      parameters: *lifecycle
      responses: *accepted

  /v1/sandboxes/{sandbox_id}:kill:
    parameters: *sandbox
    post:
      operationId: killSandbox
      tags: [sandboxes]
      summary: The same as stop; it does not delete
      parameters: *lifecycle
      responses: *accepted

  /v1/sandboxes/{sandbox_id}:start:
    parameters: *sandbox
    post:
      operationId: startSandbox
      tags: [sandboxes]
      summary: Boot a stopped sandbox from its disk
      parameters: *lifecycle
      responses: *accepted

  /v1/sandboxes/{sandbox_id}:checkpoint:
    parameters: *sandbox
    post:
      operationId: checkpointSandbox
      tags: [snapshots]
      summary: Save the state to roll back to, in place of the last checkpoint
      parameters: *lifecycle
      responses: *accepted

  /v1/sandboxes/{sandbox_id}:rollback:
    parameters: *sandbox
    post:
      operationId: rollbackSandbox
      tags: [snapshots]
      summary: Return a sandbox to a snapshot, and let it run from there
      parameters: *lifecycle
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                snapshot_name:
                  type: string
                  pattern: "^[A-Za-z0-9._-]{0,255}$"
                  description: A snapshot's name or id. Without it, the last checkpoint.
      responses: *accepted

  /v1/sandboxes/{sandbox_id}:fork:
    parameters: *sandbox
    post:
      operationId: forkSandbox
      tags: [snapshots]
      summary: Copy a sandbox with its processes; the result lists the children
      parameters: *lifecycle
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                count: {type: integer, minimum: 1, maximum: 100, default: 1}
                names:
                  type: array
                  description: One for each child. `count` defaults to their number, and must equal it.
                  maxItems: 100
                  items: {type: string, maxLength: 256}
      responses: *accepted

  /v1/sandboxes/{sandbox_id}:enable_snapshots:
    parameters: *sandbox
    post: &periodic
      operationId: enableSandboxSnapshots
      tags: [snapshots]
      summary: Periodic snapshots are not supported; always 400
      responses:
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{sandbox_id}:disable_snapshots:
    parameters: *sandbox
    post: {<<: *periodic, operationId: disableSandboxSnapshots}

  /v1/sandboxes/{sandbox_id}/snapshots:
    parameters: *sandbox
    post:
      operationId: createSnapshot
      tags: [snapshots]
      summary: Take a snapshot; the result has its `snapshot_id`
      parameters: *lifecycle
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                name:
                  type: string
                  pattern: "^[A-Za-z0-9._-]{1,255}$"
                  not: {pattern: "^snap_"}
                  description: An older snapshot gives the name up, and stays under its id.
                snapshot_type: {enum: [full, disk], default: full}
      responses: *accepted
    get:
      operationId: listSandboxSnapshots
      tags: [snapshots]
      summary: List a sandbox's snapshots, newest first
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses: &snapshots
        "200":
          description: A page of snapshots.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {data: {type: array, items: {$ref: "#/components/schemas/Snapshot"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{sandbox_id}/snapshots/{snapshot_id}:
    parameters:
      - $ref: "#/components/parameters/SandboxId"
      - &snapshot_id
        name: snapshot_id
        in: path
        required: true
        description: Or its name.
        schema: {type: string, pattern: "^[A-Za-z0-9._-]{1,255}$"}
    get:
      operationId: getSandboxSnapshot
      tags: [snapshots]
      summary: Read one of a sandbox's snapshots
      responses: &snapshot
        "200":
          description: The snapshot.
          content: {application/json: {schema: {$ref: "#/components/schemas/Snapshot"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/snapshots:
    get:
      operationId: listSnapshots
      tags: [snapshots]
      summary: List snapshots, newest first
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
        - {name: name, in: query, schema: {type: string, pattern: "^[A-Za-z0-9._-]{0,255}$"}}
        - {name: sandbox_id, in: query, schema: {$ref: "#/components/schemas/SandboxId"}}
      responses: *snapshots

  /v1/snapshots/{snapshot_id}:
    parameters: [*snapshot_id]
    get:
      operationId: getSnapshot
      tags: [snapshots]
      summary: Read a snapshot
      responses: *snapshot
    delete:
      operationId: deleteSnapshot
      tags: [snapshots]
      summary: Delete a snapshot; the sandboxes made from it run on
      responses: *snapshot

  /v1/sandboxes/{sandbox_id}:set_timeout:
    parameters: *sandbox
    post:
      operationId: setSandboxTimeout
      tags: [sandboxes]
      summary: Change the idle timeout, and restart its count
      parameters: &idempotent
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [timeout]
              properties: {timeout: {$ref: "#/components/schemas/IdleTime"}}
      responses:
        "200":
          description: The new deadline.
          content:
            application/json:
              schema:
                type: object
                required: [sandbox_id, idle_timeout, expires_at]
                properties:
                  sandbox_id: {type: string}
                  idle_timeout: {type: string, pattern: "^[0-9]+s$"}
                  expires_at: {$ref: "#/components/schemas/TimeOrNull"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{sandbox_id}/stats:
    parameters: *sandbox
    get:
      operationId: getSandboxStats
      tags: [sandboxes]
      summary: Read what a running sandbox uses, as its guest reports it
      description: This does not count as use of the sandbox, for its idle timeout.
      responses:
        "200":
          description: The figures.
          content: {application/json: {schema: {$ref: "#/components/schemas/Stats"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/operations/{operation_id}:
    parameters: &operation
      - name: operation_id
        in: path
        required: true
        schema: {type: string, pattern: "^op_[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$"}
    get:
      operationId: getOperation
      tags: [operations]
      summary: Read an operation; it is kept for a day after it ends
      responses:
        "200":
          description: The operation.
          content: {application/json: {schema: {$ref: "#/components/schemas/Operation"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/operations/{operation_id}/events:
    parameters: *operation
    get:
      operationId: listOperationEvents
      tags: [operations]
      summary: Read an operation's events, as a page or as a stream that ends with it
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
        - $ref: "#/components/parameters/LastEventId"
      responses:
        "200":
          description: The events. In a stream, an event's name is its type and its id its sequence.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties:
                  data: {type: array, items: {$ref: "#/components/schemas/OperationEvent"}}
            text/event-stream: {schema: {$ref: "#/components/schemas/StreamedOperationEvent"}}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{sandbox_id}/exec:
    parameters: *sandbox
    post:
      operationId: exec
      tags: [commands]
      summary: Run a command, and answer with its result
      description: The process group is killed if the client leaves first.
      parameters: *idempotent
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/CommandRequest"
              properties:
                stdin_base64:
                  $ref: "#/components/schemas/Base64"
                  description: The process's whole input. The body may have up to 24 MiB.
      responses:
        "200":
          description: The process has ended, well or not.
          content: {application/json: {schema: {$ref: "#/components/schemas/ExecResult"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{sandbox_id}/commands:
    parameters: *sandbox
    post:
      operationId: createCommand
      tags: [commands]
      summary: Make a command, whose process starts when a client first attaches
      description: >
        With `Accept: text/event-stream`, this request is that client. A repeat under the same
        `Idempotency-Key` gives the same command with a new token.
      parameters: *idempotent
      requestBody: &command
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/CommandRequest"}}}
      responses:
        "201":
          description: The command, or a stream that begins with a `command` frame.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Command"}}
            text/event-stream: {schema: {$ref: "#/components/schemas/StreamedFrame"}}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{sandbox_id}/processes:
    parameters: *sandbox
    get:
      operationId: listProcesses
      tags: [processes]
      summary: List the running processes that the API started, by id
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: A page of processes.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {data: {type: array, items: {$ref: "#/components/schemas/Process"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{sandbox_id}/processes/{process_id}:
    parameters: &process
      - $ref: "#/components/parameters/SandboxId"
      - {name: process_id, in: path, required: true, schema: {type: string, maxLength: 128}}
    get:
      operationId: getProcess
      tags: [processes]
      summary: Read a process that runs, or ended lately
      responses:
        "200":
          description: The process.
          content: {application/json: {schema: {$ref: "#/components/schemas/Process"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{sandbox_id}/processes/{process_id}:kill:
    parameters: *process
    post:
      operationId: killProcess
      tags: [processes]
      summary: Send SIGKILL to the process group, and wait for the process to end
      responses: &done
        "200": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{sandbox_id}/processes/{process_id}:signal:
    parameters: *process
    post:
      operationId: signalProcess
      tags: [processes]
      summary: Send a signal to the process group
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [signal]
              properties: {signal: {type: integer, minimum: 1, maximum: 64}}
      responses: *done

  /v1/sandboxes/{sandbox_id}/processes/{process_id}/events:
    parameters: *process
    get:
      operationId: streamProcessEvents
      tags: [processes]
      summary: Watch a process's output
      description: >
        Any number of clients may watch. None slows the process, so one that falls too far behind
        gets `resync_required`.
      parameters:
        - $ref: "#/components/parameters/LastEventId"
        - name: follow
          in: query
          description: With `false`, stop after what has been written so far.
          schema: {type: boolean, default: true}
      responses:
        "200": {$ref: "#/components/responses/Frames"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{sandbox_id}/process-sessions:
    parameters: *sandbox
    post:
      operationId: createProcessSession
      tags: [sessions]
      summary: Make a command, and answer with its session
      parameters: *idempotent
      requestBody: *command
      responses: &new_session
        "201": {$ref: "#/components/responses/Session"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{sandbox_id}/terminal-sessions:
    parameters: *sandbox
    post:
      operationId: createTerminalSession
      tags: [sessions]
      summary: Make a terminal, to attach to over a WebSocket
      parameters: *idempotent
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/ProcessSettings"
              properties:
                command:
                  type: array
                  maxItems: 4096
                  prefixItems: [{type: string, minLength: 1}]
                  items: {type: string}
                  default: [/bin/sh]
                size: {$ref: "#/components/schemas/TerminalSize", default: {cols: 80, rows: 24}}
      responses: *new_session

  /v1/sandboxes/{sandbox_id}/sessions:
    parameters: *sandbox
    get:
      operationId: listSessions
      tags: [sessions]
      summary: List a sandbox's sessions, newest first
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
        - {name: kind, in: query, schema: {$ref: "#/components/schemas/SessionKind"}}
      responses:
        "200":
          description: A page of sessions.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {data: {type: array, items: {$ref: "#/components/schemas/Session"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{sandbox_id}/sessions/{session_id}:
    parameters:
      - $ref: "#/components/parameters/SandboxId"
      - $ref: "#/components/parameters/SessionId"
    get:
      operationId: getSession
      tags: [sessions]
      summary: Read a session
      responses: &session
        "200": {$ref: "#/components/responses/Session"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: revokeSession
      tags: [sessions]
      summary: Revoke a session's tokens, and disconnect its client; a process runs on
      responses: *session

  /v1/sessions/{session_id}/events:
    parameters: &attach
      - $ref: "#/components/parameters/SessionId"
      - $ref: "#/components/parameters/LastEventId"
    get:
      operationId: streamSessionEvents
      tags: [sessions]
      summary: Attach to a session over server-sent events
      description: A session has one client at a time; another gets a retryable 409.
      security: [{attachToken: []}]
      responses:
        "200": {$ref: "#/components/responses/Frames"}
        default: {$ref: "#/components/responses/DataPlaneError"}

  /v1/sessions/{session_id}/attach:
    parameters: *attach
    get:
      operationId: attachSession
      tags: [sessions]
      summary: Attach to a session over a WebSocket
      description: >
        The token goes in `Authorization`, in `Sec-WebSocket-Protocol`, or in an `attach` frame
        within 5 seconds. The client sends `ClientFrame`s and the server `ServerFrame`s, as text.
      parameters:
        - name: half_close
          in: query
          description: For a tcp port, send `eof` instead of closing when the port ends its side.
          schema: {type: boolean, default: false}
      security: [{attachToken: []}, {}]
      responses:
        "101": {description: The WebSocket is open.}
        default: {$ref: "#/components/responses/DataPlaneError"}

  /v1/sandboxes/{sandbox_id}/files:stat:
    parameters: *sandbox
    post:
      operationId: statFile
      tags: [files]
      summary: Describe a file, without following a final link
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/FilePlace"}}}
      responses:
        "200":
          description: The file.
          content:
            application/json:
              schema:
                type: object
                required: [entry]
                properties:
                  entry: {$ref: "#/components/schemas/FileEntry"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{sandbox_id}/files:list:
    parameters: *sandbox
    post:
      operationId: listFiles
      tags: [files]
      summary: List a directory, depth first and by name
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/FilePlace"
              properties:
                depth: {type: integer, minimum: 1, description: "By default 1, or any with `globs`."}
                globs: {$ref: "#/components/schemas/Globs"}
      responses:
        "200":
          description: At most 10,000 entries. More is 400.
          content:
            application/json:
              schema:
                type: object
                required: [entries]
                properties:
                  entries: {type: array, items: {$ref: "#/components/schemas/FileEntry"}}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{sandbox_id}/files:read:
    parameters: *sandbox
    post:
      operationId: readFile
      tags: [files]
      summary: Read a part of a file
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/FilePlace"
              required: [length]
              properties:
                offset: {type: integer, minimum: 0, default: 0}
                length: {type: integer, minimum: 1, maximum: 16777216}
      responses:
        "200":
          description: The bytes, which are fewer at the end of the file.
          content: {application/octet-stream: {}}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{sandbox_id}/files:write:
    parameters: *sandbox
    post:
      operationId: writeFile
      tags: [files]
      summary: Write or append up to 16 MiB
      parameters: *idempotent
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/FileWrite"
              properties:
                parents: {type: boolean, default: false}
                user: {$ref: "#/components/schemas/FileUser"}
      responses:
        "200":
          description: It is written.
          content:
            application/json:
              schema:
                type: object
                required: [bytes_written]
                properties:
                  bytes_written: {type: integer}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{sandbox_id}/files:write_batch:
    parameters: *sandbox
    post:
      operationId: writeFiles
      tags: [files]
      summary: Write up to 3 MiB to several files, in order
      parameters: *idempotent
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [entries]
              properties:
                entries:
                  type: array
                  minItems: 1
                  maxItems: 256
                  items: {$ref: "#/components/schemas/FileWrite"}
                parents: {type: boolean, default: false, description: Not with `append`.}
                user: {$ref: "#/components/schemas/FileUser"}
      responses:
        "200":
          description: All are written.
          content:
            application/json:
              schema:
                type: object
                required: [files_written]
                properties:
                  files_written: {type: integer}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{sandbox_id}/files:mkdir:
    parameters: *sandbox
    post:
      operationId: makeDirectory
      tags: [files]
      summary: Make a directory, unless it exists
      parameters: *idempotent
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/FilePlace"
              properties:
                parents: {type: boolean, default: true}
      responses: &file_ok
        "200": {$ref: "#/components/responses/Done"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{sandbox_id}/files:remove:
    parameters: *sandbox
    post:
      operationId: removeFile
      tags: [files]
      summary: Remove a file or directory, if it exists
      parameters: *idempotent
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/FilePlace"
              properties:
                recursive: {type: boolean, default: false}
      responses: *file_ok

  /v1/sandboxes/{sandbox_id}/files:rename:
    parameters: *sandbox
    post:
      operationId: renameFile
      tags: [files]
      summary: Move a file or directory
      parameters: *idempotent
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [old_path, new_path]
              properties:
                old_path: {$ref: "#/components/schemas/Path"}
                new_path: {$ref: "#/components/schemas/Path"}
                user: {$ref: "#/components/schemas/FileUser"}
      responses: *file_ok

  /v1/sandboxes/{sandbox_id}/files:changes_enable:
    parameters: *sandbox
    post:
      operationId: enableChangeLog
      tags: [files]
      summary: Start to record which files change
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                enabled: {type: boolean, default: true}
                roots: {type: array, maxItems: 16, items: {$ref: "#/components/schemas/Path"}}
                include_globs: {$ref: "#/components/schemas/Globs"}
                exclude_globs: {$ref: "#/components/schemas/Globs"}
                use_default_excludes: {type: boolean, default: true}
                user: {$ref: "#/components/schemas/FileUser"}
      responses: &change_log
        "200":
          description: The state of the log.
          content: {application/json: {schema: {$ref: "#/components/schemas/ChangeLog"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{sandbox_id}/files:changes_disable:
    parameters: *sandbox
    post:
      operationId: disableChangeLog
      tags: [files]
      summary: Stop recording changes, and forget them
      responses: *change_log

  /v1/sandboxes/{sandbox_id}/files:modified:
    parameters: *sandbox
    post:
      operationId: listChanges
      tags: [files]
      summary: List the files that have changed
      description: >
        Give at most one of the three fields.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                window_seconds: {type: integer, minimum: 1, maximum: 4294967295}
                since: {$ref: "#/components/schemas/Time"}
                cursor: {type: string, description: That of an earlier answer.}
              not:
                anyOf:
                  - required: [window_seconds, since]
                  - required: [window_seconds, cursor]
                  - required: [since, cursor]
      responses:
        "200":
          description: The files, oldest change first.
          content: {application/json: {schema: {$ref: "#/components/schemas/Changes"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{sandbox_id}/files/content:
    parameters: &file_query
      - $ref: "#/components/parameters/SandboxId"
      - {name: path, in: query, required: true, schema: {$ref: "#/components/schemas/Path"}}
      - {name: user, in: query, schema: {$ref: "#/components/schemas/FileUser"}}
    get:
      operationId: downloadFile
      tags: [files]
      summary: Download a file of any size
      parameters:
        - {name: Range, in: header, schema: {type: string}}
      responses:
        "200":
          description: The file.
          content: {application/octet-stream: {}}
        "206":
          description: The range.
          content: {application/octet-stream: {}}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: uploadFile
      tags: [files]
      summary: Upload a file of any size, making its parents
      parameters:
        - {name: mode, in: query, schema: {$ref: "#/components/schemas/FileMode"}}
      requestBody:
        content: {application/octet-stream: {}}
      responses:
        "200":
          description: It is written. After any failure, nothing has changed.
          content:
            application/json:
              schema:
                type: object
                required: [path, bytes_written]
                properties:
                  path: {type: string}
                  bytes_written: {type: integer}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{sandbox_id}/files/archive:
    parameters: *file_query
    get:
      operationId: downloadArchive
      tags: [files]
      summary: Download a directory's contents as a tar
      parameters:
        - {name: glob, in: query, schema: {$ref: "#/components/schemas/Globs"}}
      responses:
        "200":
          description: The archive, with names relative to the directory.
          content: {application/x-tar: {}}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: uploadArchive
      tags: [files]
      summary: Unpack a tar into a directory, making it
      requestBody:
        content: {application/x-tar: {}}
      responses:
        "200":
          description: It is unpacked.
          content:
            application/json:
              schema:
                type: object
                required: [entries_written, bytes_written]
                properties:
                  entries_written: {type: integer}
                  bytes_written: {type: integer}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{sandbox_id}/file-watch-sessions:
    parameters: *sandbox
    post:
      operationId: createFileWatchSession
      tags: [files]
      summary: Make a session that reports changes to a file or directory
      parameters: *idempotent
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/FilePlace"
              properties:
                recursive: {type: boolean, default: false}
      responses: *new_session

  /v1/sandboxes/{sandbox_id}/port-sessions:
    parameters: *sandbox
    post:
      operationId: createPortSession
      tags: [ports]
      summary: Make a session that reaches a port
      description: >
        An `http` session is used through `/proxy`. A `tcp` one is used through `/attach`, with its
        bytes in binary frames.
      parameters: *idempotent
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [port]
              properties:
                port: {$ref: "#/components/schemas/Port"}
                protocol: {enum: [http, tcp], default: http}
      responses: *new_session

  /v1/sandboxes/{sandbox_id}/protocol-sessions:
    parameters: *sandbox
    post:
      operationId: createProtocolSession
      tags: [ports]
      summary: Not supported; always 400
      responses:
        default: {$ref: "#/components/responses/Error"}

  /v1/sessions/{session_id}/proxy:
    parameters:
      - $ref: "#/components/parameters/SessionId"
    get:
      operationId: proxyRoot
      tags: [ports]
      summary: Send a request to an http port session's port
      description: >
        Every method is forwarded, and so are WebSocket upgrades. The token goes in `Authorization`
        or `Sec-WebSocket-Protocol`, and is removed.
      security: [{attachToken: []}]
      responses:
        "502": {$ref: "#/components/responses/DataPlaneError"}
        default: {description: "The guest's answer, or an error of the data plane."}

  /v1/sessions/{session_id}/proxy/{rest}:
    parameters:
      - $ref: "#/components/parameters/SessionId"
      - {name: rest, in: path, required: true, description: May hold slashes., schema: {type: string}}
    get:
      operationId: proxyPath
      tags: [ports]
      summary: Send a request to an http port session's port
      description: >
        Every method is forwarded, and so are WebSocket upgrades. The token goes in `Authorization`
        or `Sec-WebSocket-Protocol`, and is removed.
      security: [{attachToken: []}]
      responses:
        "502": {$ref: "#/components/responses/DataPlaneError"}
        default: {description: "The guest's answer, or an error of the data plane."}

  /v1/sandboxes/{sandbox_id}/ports:
    parameters: *sandbox
    get:
      operationId: listPorts
      tags: [ports]
      summary: List the ports that have been opened or closed
      responses:
        "200":
          description: In order of port.
          content:
            application/json:
              schema:
                type: object
                required: [exposures]
                properties:
                  exposures: {type: array, items: {$ref: "#/components/schemas/Exposure"}}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{sandbox_id}/ports/{port}/open:
    parameters: &port
      - $ref: "#/components/parameters/SandboxId"
      - {name: port, in: path, required: true, schema: {$ref: "#/components/schemas/Port"}}
    post:
      operationId: openPort
      tags: [ports]
      summary: Open a port under its own host name
      parameters: *idempotent
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                protocol: {enum: [tcp]}
                visibility: {enum: [private, public], default: private}
      responses: &exposure
        "200":
          description: The exposure.
          content:
            application/json:
              schema:
                type: object
                required: [exposure]
                properties:
                  exposure: {$ref: "#/components/schemas/Exposure"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{sandbox_id}/ports/{port}/close:
    parameters: *port
    post:
      operationId: closePort
      tags: [ports]
      summary: Refuse new requests to a port's host name
      parameters: *idempotent
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                protocol: {enum: [tcp]}
      responses: *exposure

  /v1/templates:
    get:
      operationId: listTemplates
      tags: [templates]
      summary: List the tenant's templates and the stock ones, by name
      description: A page has at most 200.
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: A page.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {data: {type: array, items: {$ref: "#/components/schemas/Template"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/templates:prune:
    post:
      operationId: pruneTemplates
      tags: [templates]
      summary: Remove the tenant's uploads, cached steps and layers that nothing needs
      responses:
        "200":
          description: What is being removed.
          content:
            application/json:
              schema:
                type: object
                required: [objects, size_bytes]
                properties: {objects: {type: integer}, size_bytes: {type: integer}}
        default: {$ref: "#/components/responses/Error"}

  /v1/templates/{name}:
    parameters:
      - &template_name
        name: name
        in: path
        required: true
        schema: {type: string, pattern: "^[A-Za-z0-9._-]{1,255}$", not: {pattern: "^[.]+$"}}
    get:
      operationId: getTemplate
      tags: [templates]
      summary: Read a template
      responses: &template
        "200":
          description: The template.
          content: {application/json: {schema: {$ref: "#/components/schemas/Template"}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteTemplate
      tags: [templates]
      summary: Delete a template and its pools; its sandboxes and snapshots keep working
      responses: *template

  /v1/templates/{name}/tags/{tag}:
    parameters:
      - *template_name
      - {name: tag, in: path, required: true, schema: {$ref: "#/components/schemas/Tag"}}
    put:
      operationId: tagTemplate
      tags: [templates]
      summary: Make or move a tag
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                version:
                  type: string
                  pattern: "^([A-Za-z0-9_][A-Za-z0-9._-]{0,127}|sha256:[0-9a-f]{12,64})$"
                  default: latest
                  description: "What the tag is to mean: a tag, a build's id, or `sha256:HEX`."
      responses: *template
    delete:
      operationId: untagTemplate
      tags: [templates]
      summary: Remove a tag, and its pool
      responses: *template

  /v1/templates/{name}/pool:
    parameters: [*template_name]
    put:
      operationId: setPool
      tags: [templates]
      summary: Keep warm sandboxes of a template's tag, which may be a stock template's
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [size]
              properties:
                size:
                  type: integer
                  minimum: 0
                  maximum: 10000
                  description: In the whole cluster. 0 removes the pool.
                tag: {$ref: "#/components/schemas/Tag", default: latest}
                resources: {$ref: "#/components/schemas/TemplateResources"}
      responses:
        "200":
          description: The pool.
          content: {application/json: {schema: {$ref: "#/components/schemas/Pool"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/pools:
    get:
      operationId: listPools
      tags: [templates]
      summary: List the pools that the tenant has set, and how full they are
      responses:
        "200":
          description: All of them, in one page.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {data: {type: array, items: {$ref: "#/components/schemas/Pool"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/uploads/{upload_digest}:
    parameters:
      - name: upload_digest
        in: path
        required: true
        description: Of the body.
        schema: {$ref: "#/components/schemas/Digest"}
    put:
      operationId: putUpload
      tags: [templates]
      summary: Upload a build's context, or an image's archive
      description: It needs a `Content-Length`, of at most 32 GiB.
      requestBody:
        required: true
        content: {application/octet-stream: {schema: {type: string, format: binary}}}
      responses: &build_upload
        "200":
          description: The upload.
          content:
            application/json:
              schema:
                type: object
                required: [digest, size_bytes]
                properties: {digest: {type: string}, size_bytes: {type: integer}}
        default: {$ref: "#/components/responses/Error"}
    get:
      operationId: getUpload
      tags: [templates]
      summary: See whether an upload is there already
      responses: *build_upload

  /v1/builds:
    post:
      operationId: createBuild
      tags: [templates]
      summary: Build a template
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/BuildRequest"}}}
      responses:
        "202":
          description: The build is queued.
          content: {application/json: {schema: {$ref: "#/components/schemas/Build"}}}
        default: {$ref: "#/components/responses/Error"}
    get:
      operationId: listBuilds
      tags: [templates]
      summary: List builds, newest first
      description: The last 100 that have ended are kept, for a week.
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
        - {name: template, in: query, schema: {type: string}}
      responses:
        "200":
          description: A page.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {data: {type: array, items: {$ref: "#/components/schemas/Build"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/builds/{build_id}:
    parameters:
      - &build_id {name: build_id, in: path, required: true, schema: {type: string}}
    get:
      operationId: getBuild
      tags: [templates]
      summary: Read a build
      responses: &build
        "200":
          description: The build.
          content: {application/json: {schema: {$ref: "#/components/schemas/Build"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/builds/{build_id}:cancel:
    parameters: [*build_id]
    post:
      operationId: cancelBuild
      tags: [templates]
      summary: Cancel a build; one that has ended stays as it is
      responses: *build

  /v1/builds/{build_id}/logs:
    parameters: [*build_id]
    get:
      operationId: getBuildLogs
      tags: [templates]
      summary: Read a build's log, or follow it
      description: >
        With `Accept: text/event-stream`, each line is an event named `line`. The last event, `end`,
        holds the build.
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
        - $ref: "#/components/parameters/LastEventId"
        - {name: after, in: query, description: "A line's id.", schema: {type: integer, format: int64, minimum: 0}}
      responses:
        "200":
          description: A page, or events.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {data: {type: array, items: {$ref: "#/components/schemas/BuildLine"}}}
            text/event-stream: {schema: {$ref: "#/components/schemas/StreamedBuildLine"}}
        default: {$ref: "#/components/responses/Error"}

  /v1/jobs:
    post:
      operationId: submitJob
      tags: [jobs]
      summary: Queue a job
      parameters:
        - {$ref: "#/components/parameters/IdempotencyKey"}
        - {$ref: "#/components/parameters/Prefer"}
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/JobRequest"}
      responses:
        "202":
          description: It is stored. A full queue gives 429.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/JobAccepted"}
        default: {$ref: "#/components/responses/Error"}
    get:
      operationId: listJobs
      tags: [jobs]
      summary: List jobs, newest first; metadata.KEY=VALUE filters too
      parameters:
        - {$ref: "#/components/parameters/Limit"}
        - {$ref: "#/components/parameters/Cursor"}
        - name: state
          in: query
          explode: false
          schema: {type: array, minItems: 1, items: {$ref: "#/components/schemas/JobState"}}
        - name: batch
          in: query
          description: A batch's id.
          schema: {type: string, pattern: "^batch_[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$"}
        - {name: template, in: query, description: "As it was submitted.", schema: {type: string}}
        - {name: name, in: query, description: "The exact name.", schema: {type: string}}
      responses:
        "200":
          description: A page. Results lack their output.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {data: {type: array, items: {$ref: "#/components/schemas/Job"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/jobs:batch:
    post:
      operationId: submitJobs
      tags: [jobs]
      summary: Queue many jobs, all or none
      parameters:
        - {$ref: "#/components/parameters/IdempotencyKey"}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [jobs]
              properties:
                jobs:
                  type: array
                  minItems: 1
                  maxItems: 10000
                  items: {$ref: "#/components/schemas/JobRequest"}
                validate_only: {type: boolean}
      responses:
        "200":
          description: With `validate_only`, all are valid, and none is stored.
          content: {application/json: {schema: {type: object}}}
        "202":
          description: All are stored.
          content:
            application/json:
              schema:
                type: object
                required: [batch_id, job_ids]
                properties: {batch_id: {type: string}, job_ids: {type: array, items: {type: string}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/jobs/{job_id}:
    parameters:
      - &job_id {name: job_id, in: path, required: true, schema: {type: string}}
    get:
      operationId: getJob
      tags: [jobs]
      summary: Read a job, or wait for its end
      parameters:
        - {$ref: "#/components/parameters/Prefer"}
        - {name: output, in: query, description: "false leaves the output out of the result.", schema: {type: boolean}}
      responses:
        "200":
          description: The job.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Job"}
        default: {$ref: "#/components/responses/Error"}

  /v1/jobs/{job_id}:cancel:
    parameters: [*job_id]
    post:
      operationId: cancelJob
      tags: [jobs]
      summary: Cancel a job, unless it has finished
      responses:
        "200":
          description: The job.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Job"}
        default: {$ref: "#/components/responses/Error"}

  /v1/jobs/{job_id}:retry:
    parameters: [*job_id]
    post:
      operationId: retryJob
      tags: [jobs]
      summary: Queue a copy of a finished job
      parameters:
        - {$ref: "#/components/parameters/IdempotencyKey"}
        - {$ref: "#/components/parameters/Prefer"}
      responses:
        "202":
          description: The new job.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/JobAccepted"}
        default: {$ref: "#/components/responses/Error"}

  /v1/jobs/{job_id}/events:
    parameters: [*job_id]
    get:
      operationId: followJob
      tags: [jobs]
      summary: Stream a job's output
      parameters:
        - {$ref: "#/components/parameters/LastEventId"}
        - {name: follow, in: query, description: "false stops at the present end.", schema: {type: boolean}}
      responses:
        "200":
          description: Events attempt, stdout, stderr and resync_required; last, job or error.
          content:
            text/event-stream: {schema: {$ref: "#/components/schemas/StreamedEvent"}}
        default: {$ref: "#/components/responses/Error"}

  /v1/jobs/{job_id}/artifacts:
    parameters: [*job_id]
    get:
      operationId: listArtifacts
      tags: [jobs]
      summary: List a finished job's artifacts
      responses:
        "200":
          description: All of them, in one page.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {data: {type: array, items: {$ref: "#/components/schemas/Artifact"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/jobs/{job_id}/artifacts/{path}:
    parameters: [*job_id, {name: path, in: path, required: true, schema: {type: string}}]
    get:
      operationId: downloadArtifact
      tags: [jobs]
      summary: Download an artifact, or a Range of it
      responses:
        "200":
          description: Its bytes.
          content: {application/octet-stream: {}}
        "206":
          description: The range.
          content: {application/octet-stream: {}}
        default: {$ref: "#/components/responses/Error"}

  /v1/job-batches/{batch_id}:
    parameters: [{name: batch_id, in: path, required: true, schema: {type: string}}]
    get:
      operationId: getBatch
      tags: [jobs]
      summary: Count a batch's jobs by state, or wait for them all
      parameters:
        - {$ref: "#/components/parameters/Prefer"}
      responses:
        "200":
          description: The counts.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/JobBatch"}
        default: {$ref: "#/components/responses/Error"}

  /v1/job-queue:
    get:
      operationId: getJobQueue
      tags: [jobs]
      summary: Read the queue's depth; for operators
      responses:
        "200":
          description: In all, and for each tenant that has jobs.
          content:
            application/json:
              schema:
                type: object
                properties: {queued: {type: integer}, running: {type: integer}, tenants: {type: array}}
        default: {$ref: "#/components/responses/Error"}

  /v1/webhook-secret:
    get:
      operationId: getWebhookSecret
      tags: [jobs]
      summary: Read the secret that signs the tenant's webhooks
      responses:
        "200":
          description: The secret.
          content:
            application/json:
              schema: {type: object, properties: {secret: {type: string}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{sandbox_id}/code:
    parameters:
      - $ref: "#/components/parameters/SandboxId"
    post:
      operationId: runCode
      tags: [interpreter]
      summary: Run a cell in the code interpreter
      description: >
        An exception in the cell is a 200 whose `status` is `failed`. A client that leaves
        interrupts the cell. A sandbox with no interpreter gives 412.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [code]
              properties:
                code: {type: string}
                language: &language {type: string, examples: [python, javascript, typescript, bash]}
                context_id: {type: string, description: In place of `language`.}
                env: {$ref: "#/components/schemas/Environment", description: For this cell only.}
                timeout: {$ref: "#/components/schemas/Duration", description: None by default.}
      responses:
        "200":
          description: What the cell gave.
          content:
            application/json:
              schema:
                type: object
                required: [status, execution_count, stdout, stderr, results, error]
                properties:
                  status: {type: string, enum: [succeeded, failed, timed_out]}
                  execution_count: {type: integer}
                  stdout: {type: string}
                  stderr: {type: string}
                  stdout_dropped_bytes: {type: integer}
                  stderr_dropped_bytes: {type: integer}
                  results_dropped: {type: integer}
                  results:
                    type: array
                    items:
                      type: object
                      description: One value, in each of its forms. Images and PDF are base64.
                      properties:
                        is_main_result: {type: boolean}
                        text: {type: string}
                        html: {type: string}
                        markdown: {type: string}
                        latex: {type: string}
                        svg: {type: string}
                        png: {type: string}
                        jpeg: {type: string}
                        pdf: {type: string}
                        json: {}
                        data: {type: object, description: The columns of a table.}
                  error:
                    type: [object, "null"]
                    properties:
                      name: {type: string}
                      value: {type: string}
                      traceback: {type: string}
            text/event-stream:
              schema:
                $ref: "#/components/schemas/StreamedEvent"
                description: The events `stdout`, `stderr`, `result` and `error`, then `end` or `failure`.
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{sandbox_id}/code/contexts:
    parameters:
      - $ref: "#/components/parameters/SandboxId"
    post:
      operationId: createCodeContext
      tags: [interpreter]
      summary: Make a context, whose state is apart from the others'
      requestBody:
        content:
          application/json:
            schema: {type: object, properties: {language: *language, cwd: {type: string}}}
      responses:
        "201":
          description: The context. Its process starts with its first cell.
          content:
            application/json:
              schema: &code_context
                type: object
                required: [id, language, cwd]
                properties: {id: {type: string}, language: {type: string}, cwd: {type: string}}
        default: {$ref: "#/components/responses/Error"}
    get:
      operationId: listCodeContexts
      tags: [interpreter]
      summary: List the contexts
      responses:
        "200":
          description: All of them, in one page.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {data: {type: array, items: *code_context}}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{sandbox_id}/code/contexts/{context_id}:
    parameters: &code_context_parameters
      - $ref: "#/components/parameters/SandboxId"
      - {name: context_id, in: path, required: true, schema: {type: string}}
    delete:
      operationId: deleteCodeContext
      tags: [interpreter]
      summary: End a context
      responses: &code_context_done
        "204": {description: Done.}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{sandbox_id}/code/contexts/{context_id}:restart:
    parameters: *code_context_parameters
    post:
      operationId: restartCodeContext
      tags: [interpreter]
      summary: Clear a context's state, and end any cell that it runs
      responses: *code_context_done

  /mcp:
    post:
      operationId: sendMcpMessage
      tags: [mcp]
      summary: Send one message of the Model Context Protocol
      description: The answer is always JSON. There is no stream to GET, and no session to end.
      parameters:
        - name: Warren-Sandbox
          in: header
          description: A create's body as JSON, for every sandbox that the model makes.
          schema: {type: string, contentMediaType: application/json, examples: ['{"template": "base"}']}
        - name: ports
          in: query
          description: How the ports that the model exposes are opened.
          schema: {type: string, enum: [private, public], default: private}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [jsonrpc, method]
              properties:
                jsonrpc: {const: "2.0"}
                id: {type: [string, integer]}
                method: {type: string}
                params: {type: object}
      responses:
        "200": &mcp_answer
          description: The JSON-RPC response.
          content: {application/json: {schema: {type: object}}}
        "202": {description: A notification was taken.}
        "400": *mcp_answer
        "404": *mcp_answer
        default: {$ref: "#/components/responses/Error"}

  /v1/status:
    get:
      operationId: getStatus
      tags: [cluster]
      summary: Summarize the cluster for an operator, and for anyone else their tenant's part
      parameters:
        - &only_tenant
          name: tenant
          in: query
          description: For an operator; just this one.
          schema: {$ref: "#/components/schemas/TenantName"}
      responses:
        "200":
          description: The summary, whatever the health.
          content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/usage:
    get:
      operationId: getUsage
      tags: [tenants]
      summary: Read the vCPU and memory seconds of one's tenant; an operator gets every tenant's
      description: Without `from` and `to`, all that was ever used. Days are UTC's, and 400 are kept.
      parameters:
        - *only_tenant
        - {name: from, in: query, description: The first day., schema: {type: string, format: date}}
        - {name: to, in: query, description: The last day., schema: {type: string, format: date}}
      responses:
        "200":
          description: All of them, in one page.
          content: {application/json: {schema: {$ref: "#/components/schemas/UsageReport"}}}
        default: {$ref: "#/components/responses/Error"}

  /metrics:
    get:
      operationId: getMetrics
      tags: [service]
      summary: Read this gateway's metrics; for operators
      responses:
        "200":
          description: Prometheus's text format.
          content: {text/plain: {schema: {type: string}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/nodes:
    get:
      operationId: listNodes
      tags: [cluster]
      summary: List the nodes; for operators
      responses:
        "200":
          description: All of them, in one page.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {data: {type: array, items: {$ref: "#/components/schemas/Node"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/nodes/{name}:
    parameters:
      - &node_name
        name: name
        in: path
        required: true
        schema: {type: string, pattern: "^[a-z0-9][a-z0-9._-]{0,63}$"}
    get: &node_call
      operationId: getNode
      tags: [cluster]
      summary: Read a node; for operators
      responses:
        "200":
          description: The node.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Node"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      <<: *node_call
      operationId: removeNode
      summary: Forget a node that is away, and fail its sandboxes

  /v1/nodes/{name}:cordon:
    parameters: [*node_name]
    post: {<<: *node_call, operationId: cordonNode, summary: "Give a node no new work"}

  /v1/nodes/{name}:uncordon:
    parameters: [*node_name]
    post: {<<: *node_call, operationId: uncordonNode, summary: "Let a node take work again"}

  /v1/nodes/{name}:drain:
    parameters: [*node_name]
    post: {<<: *node_call, operationId: drainNode, summary: "Cordon a node, and move its sandboxes"}

  /v1/nodes/{name}:evacuate:
    parameters: [*node_name]
    post: {<<: *node_call, operationId: evacuateNode, summary: "Suspend all before a node stops"}

  /v1/nodes/{name}:end_strays:
    parameters: [*node_name]
    post: {<<: *node_call, operationId: endStrays, summary: "End the sandboxes that Redis has lost"}

  /v1/tenants:
    get:
      operationId: listTenants
      tags: [tenants]
      summary: List every tenant for an operator, and otherwise the caller's own
      responses:
        "200":
          description: All of them, in one page.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {data: {type: array, items: {$ref: "#/components/schemas/Tenant"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/tenants/{name}:
    parameters:
      - &tenant_name
        {name: name, in: path, required: true, schema: {$ref: "#/components/schemas/TenantName"}}
    get:
      operationId: getTenant
      tags: [tenants]
      summary: Read a tenant's limits and usage
      responses: &tenant
        "200":
          description: The tenant.
          content: {application/json: {schema: {$ref: "#/components/schemas/Tenant"}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: putTenant
      tags: [tenants]
      summary: Make a tenant, or replace all its limits; for operators
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties: {limits: {$ref: "#/components/schemas/Limits"}}
      responses: *tenant

  /v1/keys:
    post:
      operationId: createKey
      tags: [tenants]
      summary: Make an API key; for admins and operators
      description: A repeat under one `Idempotency-Key` gives the same key a new secret.
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                name: {type: string, maxLength: 256}
                tenant:
                  $ref: "#/components/schemas/TenantName"
                  description: Only an operator may name another.
                role: {enum: [member, admin, operator], default: member}
      responses:
        "201":
          description: The key, with its `secret`, which is never shown again.
          content: {application/json: {schema: {$ref: "#/components/schemas/Key"}}}
        default: {$ref: "#/components/responses/Error"}
    get:
      operationId: listKeys
      tags: [tenants]
      summary: List API keys; for admins and operators
      parameters:
        - &which_tenant
          name: tenant
          in: query
          description: For operators.
          schema: {$ref: "#/components/schemas/TenantName"}
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: A page of keys.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {data: {type: array, items: {$ref: "#/components/schemas/Key"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/keys/current:
    get:
      operationId: getCurrentKey
      tags: [tenants]
      summary: Read the name, tenant and role of the caller's own key
      responses:
        "200":
          description: The key, without its secret.
          content: {application/json: {schema: {$ref: "#/components/schemas/Key"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/keys/{key_id}:
    delete:
      operationId: revokeKey
      tags: [tenants]
      summary: Revoke an API key; for admins and operators
      parameters:
        - {name: key_id, in: path, required: true, schema: {type: string}}
      responses:
        "200":
          description: The key, which no longer works.
          content: {application/json: {schema: {$ref: "#/components/schemas/Key"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{sandbox_id}/network-policy:
    parameters: *sandbox
    get:
      operationId: getNetworkPolicy
      tags: [network]
      summary: Read a sandbox's network policy; 404 if it has none
      parameters:
        - {name: If-None-Match, in: header, schema: {type: string}}
      responses:
        "200":
          description: The policy, without any password. One made through E2B's API also has `e2b`.
          headers: {ETag: {schema: {type: string}}}
          content: {application/json: {schema: {$ref: "#/components/schemas/NetworkPolicy"}}}
        "304": {description: It has not changed.}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{sandbox_id}/egress-log:
    parameters: *sandbox
    get:
      operationId: getEgressLog
      tags: [network]
      summary: Read or follow what a running or paused sandbox has reached, or was refused
      parameters:
        - {name: after, in: query, description: An entry's id., schema: {type: integer, format: int64, minimum: 0}}
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
        - $ref: "#/components/parameters/LastEventId"
      responses:
        "200":
          description: Oldest first. A stream has an `egress` event for each, and ends with `closed`.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {data: {type: array, items: {$ref: "#/components/schemas/EgressEntry"}}}
            text/event-stream: {schema: {$ref: "#/components/schemas/StreamedEgressEntry"}}
        default: {$ref: "#/components/responses/Error"}

  /v1/jobs/{job_id}/egress-log:
    get:
      operationId: getJobEgressLog
      tags: [network]
      summary: Read the first 200 entries of a finished job's egress log
      parameters:
        - {name: job_id, in: path, required: true, schema: {type: string}}
      responses:
        "200":
          description: Those of its last attempt, oldest first.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties:
                  data: {type: array, items: {$ref: "#/components/schemas/EgressEntry"}}
                  truncated: {type: boolean}
        default: {$ref: "#/components/responses/Error"}

  /v1/secrets:
    post:
      operationId: createSecret
      tags: [network]
      summary: Store a new secret
      description: 412 in a cluster that has no secrets key.
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/SecretRequest", required: [name]}
      responses:
        "201": &secret_answer
          description: The secret, without its value.
          content: {application/json: {schema: {$ref: "#/components/schemas/Secret"}}}
        default: {$ref: "#/components/responses/Error"}
    get:
      operationId: listSecrets
      tags: [network]
      summary: List secrets, by name
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: A page of at most 100 secrets.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {data: {type: array, items: {$ref: "#/components/schemas/Secret"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/secrets/{secret}:
    parameters:
      - name: secret
        in: path
        required: true
        description: A name or an id.
        schema: {type: string, pattern: "^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$"}
    get:
      operationId: getSecret
      tags: [network]
      summary: Read all about a secret but its value
      responses: &secret
        "200": *secret_answer
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: putSecret
      tags: [network]
      summary: Store a secret, or its next version
      description: Running sandboxes have the new value before the answer.
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/SecretRequest"}}}
      responses: *secret
    delete:
      operationId: deleteSecret
      tags: [network]
      summary: Delete a secret, and withdraw it from running sandboxes
      responses: *secret

  /v1/credential-references:
    post:
      operationId: createCredentialReference
      tags: [network]
      summary: Give a secret an id for SPACE's policies
      description: Any other provider, or an unknown secret, is 422.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [secret_name]
              additionalProperties: false
              properties:
                provider: {const: warren}
                secret_name: {$ref: "#/components/schemas/SecretName"}
                request_id: {type: string, description: A repeat of it gets the same id.}
      responses:
        "201":
          description: The reference.
          content:
            application/json:
              schema:
                type: object
                required: [credential_reference_id]
                properties: {credential_reference_id: {type: string, format: uuid}}
        default: {$ref: "#/components/responses/Error"}

  /v1/credential-references/{reference_id}:
    delete:
      operationId: deleteCredentialReference
      tags: [network]
      summary: Delete a reference; 412 while a sandbox's policy uses it
      parameters:
        - {name: reference_id, in: path, required: true, schema: {type: string}}
      responses:
        "204": {description: It is gone.}
        default: {$ref: "#/components/responses/Error"}

  /v1/egress-profiles:
    get:
      operationId: listEgressProfiles
      tags: [network]
      summary: List the operator's profiles
      responses:
        "200":
          description: All of them.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {data: {type: array, items: {$ref: "#/components/schemas/EgressProfile"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/egress-profiles/{profile}:
    parameters:
      - {name: profile, in: path, required: true, schema: {$ref: "#/components/schemas/ProfileName"}}
    get:
      operationId: getEgressProfile
      tags: [network]
      summary: Read a profile
      responses: &profile
        "200":
          description: The profile.
          content: {application/json: {schema: {$ref: "#/components/schemas/EgressProfile"}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: putEgressProfile
      tags: [network]
      summary: Make or replace a profile, for running sandboxes too; for operators
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/EgressProfile"}}}
      responses: *profile
    delete:
      operationId: deleteEgressProfile
      tags: [network]
      summary: Delete a profile, and withdraw what it allowed; for operators
      responses: *profile

  /v1/tenants/{name}/network-ceiling:
    parameters: [*tenant_name]
    get:
      operationId: getTenantCeiling
      tags: [network]
      summary: Read a tenant's network ceiling
      responses: &ceiling
        "200":
          description: The ceiling.
          content: {application/json: {schema: {$ref: "#/components/schemas/NetworkCeiling"}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: putTenantCeiling
      tags: [network]
      summary: Set a tenant's network ceiling, for running sandboxes too; for operators
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/NetworkCeiling"}}}
      responses: *ceiling
    delete:
      operationId: deleteTenantCeiling
      tags: [network]
      summary: Lift a tenant's network ceiling; for operators
      responses: *ceiling

  /v1/keys/{key_id}/network-ceiling:
    parameters:
      - {name: key_id, in: path, required: true, schema: {type: string}}
    get:
      operationId: getKeyCeiling
      tags: [network]
      summary: Read a key's network ceiling
      responses: *ceiling
    put:
      operationId: putKeyCeiling
      tags: [network]
      summary: Set a key's network ceiling, for running sandboxes too; for operators
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/NetworkCeiling"}}}
      responses: *ceiling
    delete:
      operationId: deleteKeyCeiling
      tags: [network]
      summary: Lift a key's network ceiling; for operators
      responses: *ceiling

  /v1/events:
    get:
      operationId: listEvents
      tags: [tenants]
      summary: Read or follow a tenant's lifecycle events
      parameters: &log_parameters
        - *which_tenant
        - {name: after, in: query, description: The last id seen., schema: {type: integer, format: int64, minimum: 0}}
        - {name: order, in: query, schema: {enum: [asc, desc], default: asc}}
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
        - $ref: "#/components/parameters/LastEventId"
      responses:
        "200":
          description: A page, or a stream that does not end.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {data: {type: array, items: {$ref: "#/components/schemas/LifecycleEvent"}}}
            text/event-stream: {schema: {$ref: "#/components/schemas/StreamedEvent"}}
        default: {$ref: "#/components/responses/Error"}

  /v1/audit:
    get:
      operationId: listAuditEntries
      tags: [tenants]
      summary: Read or follow what a tenant's keys did; for admins and operators
      parameters: *log_parameters
      responses:
        "200":
          description: A page, or a stream that does not end.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Page"
                properties: {data: {type: array, items: {$ref: "#/components/schemas/AuditEntry"}}}
            text/event-stream: {schema: {$ref: "#/components/schemas/StreamedEvent"}}
        default: {$ref: "#/components/responses/Error"}

  /health:
    get: &alive
      operationId: getHealth
      tags: [service]
      summary: See that the gateway runs
      security: []
      responses:
        "200": {$ref: "#/components/responses/Healthy"}
  /healthz:
    get: {<<: *alive, operationId: getHealthz}
  /livez:
    get: {<<: *alive, operationId: getLivez}

  /readyz:
    get:
      operationId: getReadyz
      tags: [service]
      summary: See that Redis and a broker answer, and that a node is ready; 503 otherwise
      security: []
      responses:
        "200": {$ref: "#/components/responses/Healthy"}
        default: {$ref: "#/components/responses/Error"}

  /openapi.json:
    get:
      operationId: getOpenApi
      tags: [service]
      summary: Read this document
      security: []
      responses:
        "200":
          description: This document.
          content: {application/json: {schema: {type: object}}}

  /openapi-m1.json:
    get:
      operationId: getCoreOpenApi
      summary: This document, with only the 14 operations of SPACE's core
      security: []
      responses:
        "200":
          description: The document.
          content: {application/json: {schema: {type: object}}}

components:
  securitySchemes:
    apiKey: {type: http, scheme: bearer, description: An API key.}
    attachToken: {type: http, scheme: bearer, description: A session's `attach.token`.}

  parameters:
    SandboxId:
      name: sandbox_id
      in: path
      required: true
      schema: {$ref: "#/components/schemas/SandboxId"}
    SessionId:
      name: session_id
      in: path
      required: true
      schema: {type: string, pattern: "^(proc|term|watch|port)_[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$"}
    IdempotencyKey:
      name: Idempotency-Key
      in: header
      description: >
        For a day, a repeat of the request gets the same ids, and a different request gets 409
        `idempotency_conflict`. A request that was refused does not use its key up.
      schema: {type: string, minLength: 1, maxLength: 1024}
    Prefer:
      name: Prefer
      in: header
      description: >
        `wait` or `wait=SECONDS`: hold the answer until the operation has ended, for at most 300
        seconds. Without it the answer waits 100 ms.
      schema: {type: string}
    Limit:
      name: limit
      in: query
      description: 0 means 100, and more than 1000 means 1000.
      schema: {type: integer, minimum: 0, maximum: 65535, default: 100}
    Cursor:
      name: cursor
      in: query
      description: The `next_cursor` of the page before.
      schema: {type: string}
    LastEventId:
      name: Last-Event-ID
      in: header
      description: Resume after the event with this id.
      schema: {type: integer, format: int64, minimum: 0}

  responses:
    Error:
      description: A failure. A retryable one has a `Retry-After`.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    DataPlaneError:
      description: A failure before the stream began.
      content:
        application/json:
          schema:
            type: object
            required: [error]
            properties: {error: {$ref: "#/components/schemas/Failure"}}
    Accepted:
      description: The call has become an operation. A wrong state fails that, not the call.
      content:
        application/json:
          schema:
            type: object
            required: [operation_id, sandbox_id]
            properties:
              operation_id: {type: string}
              sandbox_id: {type: string}
              operation:
                $ref: "#/components/schemas/Operation"
                description: Present if it has already ended.
    Done:
      description: Done.
      content:
        application/json:
          schema: {type: object, required: [ok], properties: {ok: {const: true}}}
    Session:
      description: The session. It has `attach` only when it is made.
      content: {application/json: {schema: {$ref: "#/components/schemas/Session"}}}
    Frames:
      description: An event for each frame, named after its `type`. The last is `closed`.
      content: {text/event-stream: {schema: {$ref: "#/components/schemas/StreamedFrame"}}}
    Healthy:
      description: All is well.
      content:
        application/json:
          schema:
            type: object
            required: [status, version]
            properties: {status: {const: ok}, version: {type: string}}

  schemas:
    Time: {type: string, format: date-time}
    TimeOrNull: {type: [string, "null"], format: date-time}
    Duration:
      type: string
      description: More than zero.
      pattern: '^[0-9]{1,9}(\.[0-9]+)?[smhd]$'
      not: {pattern: '^[0.]*[smhd]$'}
      maxLength: 24
      examples: [30s, 1.5m]
    IdleTime:
      $ref: "#/components/schemas/Duration"
      description: A whole number of seconds, and at most 4294967295 of them.
    Base64:
      type: string
      contentEncoding: base64
      pattern: "^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$"
    SandboxId: {type: string, pattern: "^sbx_[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$"}
    Digest: {type: string, pattern: "^sha256:[0-9a-f]{64}$"}
    Tag: {type: string, pattern: "^[A-Za-z0-9_][A-Za-z0-9._-]{0,127}$"}
    TemplateReference:
      type: string
      description: "`NAME`, `NAME:TAG` or `NAME@sha256:HEX`."
      pattern: "^[A-Za-z0-9._-]{1,255}(:[A-Za-z0-9_][A-Za-z0-9._-]{0,127}|@(sha256|blake3):[0-9a-f]{12,64})?$"
      examples: [base]
    TenantName: {type: string, pattern: "^[a-z0-9._-]{1,64}$"}
    ProfileName: {type: string, pattern: "^[a-z0-9][a-z0-9-]{0,63}$"}
    SecretName:
      type: string
      pattern: "^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$"
      not: {pattern: "^[Ss][Ee][Cc]_"}
    OneLine: {type: string, pattern: '^[^\x00-\x08\x0a-\x1f\x7f]*$', description: No control character but tab.}
    Environment:
      type: object
      description: 65536 bytes in all. It is never shown again.
      maxProperties: 256
      propertyNames: {pattern: "^[^=]{1,128}$"}
      additionalProperties: {type: string, maxLength: 8192}
    CommandEnvironment:
      type: object
      description: Laid over the sandbox's. 65536 bytes in all.
      maxProperties: 256
      propertyNames: {pattern: "^[A-Za-z_][A-Za-z0-9_]{0,127}$"}
      additionalProperties: {type: string, maxLength: 8192}
    Metadata:
      type: object
      description: 16384 bytes in all.
      maxProperties: 64
      propertyNames: {minLength: 1, maxLength: 128}
      additionalProperties: {type: [string, integer, boolean], maxLength: 1024}
    Labels:
      type: object
      propertyNames: {maxLength: 128}
      additionalProperties: {type: string, maxLength: 256}
    NodeLabels:
      $ref: "#/components/schemas/Labels"
      description: Only a node with all these labels may run it.
      maxProperties: 32
    Runtime:
      description: >
        A node with this VMM is chosen if one has room. The sandbox's `runtime` says what really
        runs it.
      enum: [firecracker, fc, qemu, cloud-hypervisor, ch, gvisor, gv]

    Page:
      type: object
      required: [data, next_cursor]
      properties:
        data: {type: array}
        next_cursor:
          type: [string, "null"]
          description: Only null marks the end; a page may be short before it.

    StreamedEvent:
      type: object
      description: One server-sent event.
      required: [event, data]
      properties:
        event: {type: string}
        id: {type: string, description: For `Last-Event-ID`.}
        data: {type: string, contentMediaType: application/json}
    StreamedFrame:
      $ref: "#/components/schemas/StreamedEvent"
      properties:
        data:
          type: string
          contentMediaType: application/json
          contentSchema: {$ref: "#/components/schemas/ServerFrame"}
    StreamedOperationEvent:
      $ref: "#/components/schemas/StreamedEvent"
      properties:
        data:
          type: string
          contentMediaType: application/json
          contentSchema: {$ref: "#/components/schemas/OperationEvent"}
    StreamedBuildLine:
      $ref: "#/components/schemas/StreamedEvent"
      properties:
        data:
          type: string
          contentMediaType: application/json
          contentSchema:
            anyOf: [{$ref: "#/components/schemas/BuildLine"}, {$ref: "#/components/schemas/Build"}]
    StreamedEgressEntry:
      $ref: "#/components/schemas/StreamedEvent"
      properties:
        data:
          type: string
          contentMediaType: application/json
          contentSchema:
            anyOf: [{$ref: "#/components/schemas/EgressEntry"}, {$ref: "#/components/schemas/ServerFrame"}]

    Details:
      type: array
      description: >
        `field` names the request's wrong field; `resource` is `path` or `program` when that is
        what is missing; `reason`, `state` and `wake` explain a conflict.
      items:
        type: object
        required: [key, value]
        properties: {key: {type: string}, value: {type: string}}
    Failure:
      type: object
      required: [code, message, retryable]
      properties:
        code:
          type: string
          examples: [invalid_request, unauthorized, forbidden, not_found, conflict,
                     idempotency_conflict, failed_precondition, quota_exceeded, rate_limited,
                     capacity_unavailable, service_unavailable, upstream_error, internal]
        message: {type: string}
        retryable: {type: boolean}
        details: {$ref: "#/components/schemas/Details"}
    Error:
      $ref: "#/components/schemas/Failure"
      required: [request_id, details]
      properties:
        request_id: {type: string}

    Resources:
      type: object
      properties:
        vcpu: {type: integer, minimum: 1, maximum: 32, default: 1}
        memory_mib: {type: integer, minimum: 256, maximum: 65536, default: 512}
        disk_mib: {type: integer, minimum: 1, maximum: 131072, default: 10240}
    SandboxRequest:
      type: object
      required: [template]
      dependentRequired: {idle_action: [idle_timeout]}
      not: {required: [idle_timeout, auto_lifecycle]}
      properties:
        template:
          $ref: "#/components/schemas/TemplateReference"
          description: A template, or a snapshot's name or id.
        name: {type: string, maxLength: 256}
        env: {$ref: "#/components/schemas/Environment"}
        metadata: {$ref: "#/components/schemas/Metadata"}
        resources: {$ref: "#/components/schemas/Resources"}
        node_labels: {$ref: "#/components/schemas/NodeLabels"}
        runtime: {$ref: "#/components/schemas/Runtime"}
        idle_timeout:
          $ref: "#/components/schemas/IdleTime"
          description: The default is the cluster's.
        idle_action:
          enum: [pause, suspend, stop, delete]
          default: delete
          description: Needs `idle_timeout`. With `suspend`, any access wakes the sandbox.
        auto_lifecycle:
          $ref: "#/components/schemas/IdlePolicy"
          description: >
            In place of the two fields above. With none of the three, the sandbox is suspended after
            the cluster's idle timeout, and only `:wake` wakes it.
        network_policy:
          $ref: "#/components/schemas/NetworkPolicy"
          description: Without one it reaches nothing, or from a snapshot, what the source could.
    HostName:
      type: string
      pattern: '^[A-Za-z0-9_-]{1,63}(\.[A-Za-z0-9_-]{1,63})*\.?$'
      maxLength: 254
      examples: [example.com]
    Wildcard:
      type: string
      description: Names below it at any depth, but not the apex.
      pattern: '^\*(\.[A-Za-z0-9_-]{1,63})+\.?$'
      maxLength: 256
      examples: ["*.example.com"]
    Network:
      type: string
      description: An address, or a CIDR.
      pattern: '^[0-9A-Fa-f:.]{2,45}(/[0-9]{1,3})?$'
      examples: [192.0.2.0/24]
    PortRange:
      anyOf:
        - $ref: "#/components/schemas/Port"
        - {type: string, pattern: "^[0-9]{1,5}(-[0-9]{1,5})?$", examples: [8000-8080]}
    Methods: {type: array, minItems: 1, maxItems: 16, items: {type: string, pattern: "^[A-Z_-]+$"}}
    RuleId:
      type: string
      description: The rule's name in the egress log.
      pattern: '^[^\x00-\x1f\x7f]{0,128}$'
    EgressRule:
      oneOf:
        - type: string
          description: "`[METHOD,... ][http[s]://]HOST[:PORT[-PORT]][/PATH]`"
          pattern: '^([A-Z_,-]+ )?(https?://)?[A-Za-z0-9*_.:\[\]-]+(/.*)?$'
          examples: [pypi.org, "*.example.com:443", 192.0.2.0/24, GET api.github.com/repos]
        - type: object
          additionalProperties: false
          oneOf:
            - required: [domain]
            - required: [exact_host]
            - required: [wildcard_domain]
            - required: [ip]
            - required: [cidr]
            - required: [host]
          not: {required: [port, ports]}
          properties:
            domain: {$ref: "#/components/schemas/HostName"}
            exact_host: {$ref: "#/components/schemas/HostName"}
            wildcard_domain: {$ref: "#/components/schemas/Wildcard"}
            ip: {$ref: "#/components/schemas/Network"}
            cidr: {$ref: "#/components/schemas/Network"}
            host:
              anyOf:
                - $ref: "#/components/schemas/HostName"
                - $ref: "#/components/schemas/Wildcard"
                - $ref: "#/components/schemas/Network"
                - const: "*"
            port: {$ref: "#/components/schemas/PortRange"}
            ports:
              type: array
              minItems: 1
              maxItems: 64
              items: {$ref: "#/components/schemas/PortRange"}
            methods: {$ref: "#/components/schemas/Methods"}
            path_prefix: {type: string, pattern: '^(/[^\\?#;\x00-\x1f\x7f]*)?$', maxLength: 2048}
            rule_id: {$ref: "#/components/schemas/RuleId"}
    NetworkCeiling:
      type: object
      additionalProperties: false
      properties: &access
        version: {const: v1}
        egress:
          type: object
          additionalProperties: false
          properties:
            default_action: {enum: [deny, allow], default: deny}
            allow: &rules {type: array, maxItems: 1000, items: {$ref: "#/components/schemas/EgressRule"}}
            deny: *rules
            resolve_any_name: {type: boolean, description: Look up names that no rule allows.}
        tls_interception: {enum: [auto, "on", "off"], default: auto}
        tls_interception_exemptions: &exemptions
          <<: *rules
          description: Each has a host, and no method or path.
        limits:
          type: object
          additionalProperties: false
          properties:
            connections: {type: integer, minimum: 1, maximum: 4294967295}
            bytes_per_second: {type: integer, minimum: 1, maximum: 4398046510080}
            lookups_per_second: {type: integer, minimum: 1, maximum: 4294967295}
            idle_timeout: {$ref: "#/components/schemas/Duration"}
    NetworkPolicy:
      type: object
      description: At most 131072 bytes.
      additionalProperties: false
      properties:
        <<: *access
        e2b: {type: object, readOnly: true, description: The options that E2B's API was given.}
        profiles: {type: array, maxItems: 64, items: {$ref: "#/components/schemas/ProfileName"}}
        upstream_proxy:
          type: object
          description: A SOCKS5 proxy for all of the sandbox's connections.
          required: [address]
          dependentRequired: {password: [username]}
          additionalProperties: false
          properties:
            address:
              type: string
              pattern: '^([A-Za-z0-9_.-]+|\[[0-9A-Fa-f:.]+\]):[0-9]{1,5}$'
              examples: ["proxy.example.com:1080"]
            username: {type: string, minLength: 1, maxLength: 255}
            password: {type: string, maxLength: 255, writeOnly: true}
        network_credential_rules:
          type: array
          maxItems: 128
          items:
            type: object
            required: [destination, credential_header_bindings]
            additionalProperties: false
            properties:
              rule_id: {$ref: "#/components/schemas/RuleId"}
              destination:
                $ref: "#/components/schemas/EgressRule"
                description: A name or a wildcard. Its port is 443 unless it says otherwise.
              supported_http_methods: {$ref: "#/components/schemas/Methods"}
              credential_header_bindings:
                type: array
                minItems: 1
                maxItems: 32
                items:
                  type: object
                  required: [header_name]
                  oneOf: [{required: [secret]}, {required: [credential_reference_id]}]
                  additionalProperties: false
                  properties:
                    header_name: {type: string, pattern: "^[A-Za-z0-9!#$%&'*+.^_`|~-]{1,256}$"}
                    secret: {$ref: "#/components/schemas/SecretName"}
                    credential_reference_id: {type: string, format: uuid}
                    prefix: {$ref: "#/components/schemas/OneLine", examples: ["Bearer "]}
    EgressProfile:
      type: object
      additionalProperties: false
      properties:
        name: {type: string, readOnly: true}
        default: {type: boolean, description: New sandboxes of the native API get it unasked.}
        allow: *rules
        tls_interception_exemptions: *exemptions
    EgressEntry:
      type: object
      required: [type, id, created_at, protocol, verdict]
      properties:
        type: {const: egress}
        id: {type: integer, description: A gap shows entries that made room for newer ones.}
        created_at: {type: string, format: date-time}
        protocol: {enum: [dns, tcp, tls, http, https]}
        name: {type: [string, "null"]}
        address: {type: [string, "null"]}
        port: {type: [integer, "null"]}
        request: {type: [string, "null"], description: "The method and path, or a lookup's type."}
        status: {type: [integer, "null"]}
        verdict: {enum: [allowed, denied]}
        rule: {type: [string, "null"]}
        reason: {type: [string, "null"], description: "Why it was refused, or why it failed."}
        bytes_sent: {type: integer}
        bytes_received: {type: integer}
        duration_ms: {type: integer}
    SecretRequest:
      type: object
      required: [value]
      additionalProperties: false
      properties:
        name: {$ref: "#/components/schemas/SecretName"}
        value: {$ref: "#/components/schemas/OneLine", minLength: 1, maxLength: 16384, writeOnly: true}
        hosts:
          type: array
          maxItems: 64
          description: The only names and wildcards that it may go to. Left out, they stay.
          items:
            anyOf:
              - $ref: "#/components/schemas/HostName"
              - $ref: "#/components/schemas/Wildcard"
        metadata: {$ref: "#/components/schemas/Metadata"}
    Secret:
      type: object
      required: [id, name, version, hosts, metadata, created_at, updated_at]
      properties:
        id: {type: string}
        name: {type: string}
        version: {type: integer}
        hosts: {type: array, items: {type: string}, description: Empty for any host.}
        metadata: {$ref: "#/components/schemas/Metadata"}
        created_at: {type: string, format: date-time}
        updated_at: {type: string, format: date-time}
    SandboxState:
      enum: [creating, running, pausing, paused, resuming, suspending, suspended, restoring,
             stopping, stopped, starting, failed, deleting, deleted]
    IdlePolicy:
      type: object
      description: >
        SPACE's form. A stage may wait only for inactivity of access. With no stage, nothing happens
        to an idle sandbox.
      properties:
        wake:
          type: object
          properties: {"on": {type: array, items: {enum: [access, command]}}}
        condition_sets:
          type: object
          description: By name. One that a stage names must be of this form.
          additionalProperties:
            type: object
            properties: {kind: {const: inactivity}, activity_source: {const: access}}
        stages:
          type: array
          maxItems: 100
          items:
            type: object
            required: [condition_set, at, action]
            properties:
              condition_set: {type: string}
              at: {$ref: "#/components/schemas/IdleTime"}
              action: {enum: [pause, suspend, stop, delete]}
    Snapshot:
      type: object
      required: [id, name, label, sandbox_id, snapshot_type, state, durable, size_bytes, resources,
                 template, template_digest, created_at]
      properties:
        id: {type: string}
        name: {type: [string, "null"]}
        label: {type: [string, "null"], description: The name again.}
        sandbox_id: {type: string}
        snapshot_type: {enum: [full, disk]}
        state: {enum: [ready]}
        durable: {type: boolean, description: It is in the blob store.}
        size_bytes: {type: integer, description: "What differs from the template, uncompressed."}
        resources: {$ref: "#/components/schemas/Resources"}
        template: {type: string}
        template_digest: {type: string}
        created_at: {$ref: "#/components/schemas/Time"}
    Sandbox:
      type: object
      required: [id, name, state, failure_code, failure_message, conditions, template,
                 template_digest, resources, metadata, node, runtime, from_pool, expires_at,
                 idle_timeout, idle_action, created_at, updated_at]
      properties:
        id: {type: string}
        name: {type: [string, "null"]}
        state: {$ref: "#/components/schemas/SandboxState"}
        failure_code: {enum: [runtime_failure, null]}
        failure_message: {type: [string, "null"]}
        conditions:
          type: array
          items:
            type: object
            required: [condition_type, status, reason, message]
            properties:
              condition_type: {enum: [ready, network_ready]}
              status: {enum: ["true", "false", unknown]}
              reason: {type: string}
              message: {type: [string, "null"]}
        template: {type: string}
        template_digest: {type: [string, "null"]}
        resources: {$ref: "#/components/schemas/Resources"}
        metadata: {$ref: "#/components/schemas/Metadata"}
        node: {type: [string, "null"]}
        runtime:
          type: object
          required: [vmm, accelerator, security_boundary]
          properties:
            vmm: {type: [string, "null"], examples: [qemu]}
            accelerator: {enum: [kvm, emulation, null]}
            security_boundary: {type: boolean, description: False under emulation.}
        from_pool: {type: boolean}
        expires_at: {$ref: "#/components/schemas/TimeOrNull"}
        idle_timeout:
          type: [string, "null"]
          description: Null if the deadline is fixed, so that use does not move it.
        idle_action: {enum: [pause, suspend, stop, delete], description: The first stage's.}
        parent_id: {type: [string, "null"], description: The sandbox that it was forked from.}
        durable:
          type: boolean
          description: It is suspended or stopped, and its state is in the blob store.
        created_at: {$ref: "#/components/schemas/Time"}
        updated_at: {$ref: "#/components/schemas/Time"}
    Stats:
      type: object
      description: >
        Sizes are in bytes. The network's counters are the egress gateway's, of TCP payload. They
        begin anew when that restarts or the sandbox is restored, and are 0 while it is unreachable.
      required: [sandbox_id, cpu_max, cpu_count, cpu_usage_usec, memory_max, memory_current,
                 memory_cached, disk_max, disk_current, pids_max, pids_current]
      properties:
        sandbox_id: {type: string}
        cpu_max: {type: string, description: The vCPUs as a cgroup's quota and period.}
        cpu_count: {type: integer}
        cpu_usage_usec: {type: integer}
        memory_max: {type: integer}
        memory_current: {type: integer}
        memory_cached: {type: integer}
        disk_max: {type: integer}
        disk_current: {type: integer}
        pids_max: {type: integer}
        pids_current: {type: integer}
        net_gateway_reachable: {type: boolean}
        network_tx_bytes: {type: integer}
        network_rx_bytes: {type: integer}
        tcp_active_connections: {type: integer}
        tcp_total_connections: {type: integer}
        tcp_denied_connections: {type: integer}
        udp_active_mappings: {type: integer, description: "Always 0: no UDP is forwarded."}
        bytes_forwarded: {type: integer}

    Status:
      type: object
      required: [health, problems, version, time, tenant, hosts, pools, capacity, sandboxes, jobs, builds]
      properties:
        health:
          enum: [ok, degraded, down]
          description: Down if no host is ready. Degraded, for an operator, if one is away or unfit.
        problems: {type: array, items: {type: string}}
        version: {type: string}
        time: {$ref: "#/components/schemas/Time"}
        tenant: {type: [string, "null"], description: Null for the whole cluster.}
        hosts:
          type: [object, "null"]
          description: Null for a tenant.
          required: [total, ready, starting, cordoned, unfit, away]
          additionalProperties: {type: integer}
        pools:
          type: [object, "null"]
          description: Null for a tenant. Hits and misses count from the leading broker's start.
          required: [ready, target, hits, misses]
          additionalProperties: {type: integer}
        capacity:
          type: object
          description: That of the ready hosts, or a tenant's quota, in which null is no limit.
          required: [sandboxes, vcpus, memory_mib]
          additionalProperties:
            type: object
            required: [used, limit]
            properties: {used: {type: integer}, limit: {type: [integer, "null"]}}
        sandboxes:
          type: object
          description: With those of jobs.
          required: [total, by_state]
          properties:
            total: {type: integer}
            by_state: {type: object, additionalProperties: {type: integer}}
        jobs: &queue_counts
          type: object
          required: [queued, running]
          additionalProperties: {type: integer}
        builds: *queue_counts

    UsageReport:
      type: object
      required: [from, to, data, next_cursor]
      properties:
        from: {type: [string, "null"], format: date}
        to: {type: [string, "null"], format: date}
        next_cursor: {type: "null"}
        data:
          type: array
          items:
            type: object
            required: [tenant, vcpu_seconds, memory_mib_seconds]
            properties:
              tenant: {type: string}
              vcpu_seconds: {type: integer}
              memory_mib_seconds: {type: integer}

    OperationState: {enum: [queued, running, succeeded, failed]}
    Operation:
      type: object
      required: [id, kind, state, target_type, target_id, progress_message, terminal_error_code,
                 terminal_error, result, created_at, started_at, completed_at, updated_at]
      properties:
        id: {type: string}
        kind: {type: string, examples: [create_sandbox, delete_sandbox]}
        state: {$ref: "#/components/schemas/OperationState"}
        target_type: {enum: [sandbox]}
        target_id: {type: string}
        progress_message: {type: [string, "null"]}
        terminal_error_code: {type: [string, "null"]}
        terminal_error:
          type: [object, "null"]
          required: [operation_id, kind, message]
          properties:
            operation_id: {type: string}
            kind: {type: string}
            message: {type: string}
            reason: {type: string}
            state: {type: string}
            wake: {type: string}
        result:
          type: [object, "null"]
          required: [type]
          properties:
            type: {enum: [sandbox, fork]}
            results:
              type: array
              description: A fork's children, and all that its result has. Each has one of these.
              items:
                type: object
                properties:
                  sandbox_id: {type: string}
                  error: {$ref: "#/components/schemas/Failure"}
            snapshot_id: {type: string, description: Of a snapshot or a checkpoint.}
            sandbox_id: {type: string}
            state: {$ref: "#/components/schemas/SandboxState"}
            action: {type: [string, "null"]}
            controller_response:
              type: [object, "null"]
              properties: {already_completed: {type: boolean}}
        created_at: {$ref: "#/components/schemas/Time"}
        started_at: {$ref: "#/components/schemas/TimeOrNull"}
        completed_at: {$ref: "#/components/schemas/TimeOrNull"}
        updated_at: {$ref: "#/components/schemas/Time"}
    OperationEvent:
      type: object
      required: [operation_id, sequence, event_type, event, created_at]
      properties:
        operation_id: {type: string}
        sequence: {type: integer, minimum: 1}
        event_type:
          enum: [operation.created, operation.claimed, operation.completed, operation.failed]
        event:
          type: object
          properties: {state: {$ref: "#/components/schemas/OperationState"}}
        created_at: {$ref: "#/components/schemas/Time"}

    TerminalSize:
      type: object
      required: [cols, rows]
      properties:
        cols: {type: integer, minimum: 1, maximum: 65535}
        rows: {type: integer, minimum: 1, maximum: 65535}
    WorkingFolder:
      type: string
      description: The default is the user's home. A Windows path is refused.
      pattern: '^[^\x00-\x1f\x7f]*$'
      not: {pattern: '^([A-Za-z]:([\\/]|$)|\\\\)'}
      maxLength: 4096
    Argv:
      type: array
      description: The program and its arguments, of 262144 bytes in all. No shell reads them.
      minItems: 1
      maxItems: 4096
      prefixItems: [{type: string, minLength: 1}]
      items: {type: string}
    ProcessSettings:
      type: object
      properties:
        cwd: {$ref: "#/components/schemas/WorkingFolder"}
        env: {$ref: "#/components/schemas/CommandEnvironment"}
        user: &user {type: string, maxLength: 256, description: The default is the template's.}
        tag: {type: string, maxLength: 256, description: A label to find the process by.}
        timeout:
          $ref: "#/components/schemas/Duration"
          description: After this the process group is killed. There is none by default.
    CommandRequest:
      $ref: "#/components/schemas/ProcessSettings"
      required: [command]
      properties:
        command: {$ref: "#/components/schemas/Argv"}
        stdin: {type: boolean, default: false, description: Take input over the WebSocket.}
        pty: {$ref: "#/components/schemas/TerminalSize"}
    ExitStatus: {enum: [exited, signaled, timed_out, unknown]}
    Exit:
      type: object
      properties:
        exit_code: {type: integer, description: "128 + the signal if signaled, 124 if timed out."}
        signal: {type: integer, description: Present if a signal ended it.}
        out_of_memory: {const: true, description: Present if it was killed for lack of memory.}
    ExecResult:
      $ref: "#/components/schemas/Exit"
      required: [process_id, exit_code, status, stdout_base64, stderr_base64, output_truncated,
                 stdout_dropped_bytes, stderr_dropped_bytes]
      properties:
        process_id: {type: string}
        status: {$ref: "#/components/schemas/ExitStatus"}
        stdout_base64: {$ref: "#/components/schemas/Base64"}
        stderr_base64: {$ref: "#/components/schemas/Base64"}
        output_truncated: {type: boolean}
        stdout_dropped_bytes: &dropped
          type: integer
          description: How much was cut from the exact middle of what is returned.
        stderr_dropped_bytes: *dropped
    Process:
      $ref: "#/components/schemas/Exit"
      required: [process_id, pid, command, cwd, user, tag, state, started_at]
      properties:
        process_id: {type: string}
        pid: {type: integer}
        command: {type: array, items: {type: string}}
        cwd: {type: [string, "null"]}
        user: {type: [string, "null"]}
        tag: {type: [string, "null"]}
        state: {enum: [running, exited]}
        exit_status: {$ref: "#/components/schemas/ExitStatus"}
        started_at: {$ref: "#/components/schemas/TimeOrNull"}
        ended_at: {$ref: "#/components/schemas/TimeOrNull"}

    Attach:
      type: object
      required: [url, events_url, token, expires_at, token_transport]
      properties:
        url: {type: string}
        events_url: {type: [string, "null"]}
        token: {type: string, pattern: "^dpt_[0-9a-f]{64}$"}
        expires_at:
          $ref: "#/components/schemas/Time"
          description: Being attached prolongs the token, until 5 minutes after the client leaves.
        token_transport:
          type: array
          items: {enum: [first_frame, sec_websocket_protocol, authorization_header]}
    Command:
      type: object
      required: [session_id, process_id, sandbox_id, state, attach, created_at, updated_at,
                 expires_at]
      properties:
        session_id: {type: string}
        process_id: {type: string, description: The same as `session_id`.}
        sandbox_id: {type: string}
        state: {$ref: "#/components/schemas/SessionState"}
        attach: {$ref: "#/components/schemas/Attach"}
        created_at: {$ref: "#/components/schemas/Time"}
        updated_at: {$ref: "#/components/schemas/Time"}
        expires_at: {$ref: "#/components/schemas/Time"}
    SessionKind: {enum: [process, terminal, port, file_watch]}
    SessionState: {enum: [pending, open, reconnecting, closed, failed, revoked]}
    Session:
      type: object
      required: [id, sandbox_id, kind, state, reconnect_count, last_reconnect_reason, scopes,
                 target_port, target_protocol, target_path, attach, created_at, updated_at,
                 expires_at]
      properties:
        id: {type: string}
        sandbox_id: {type: string}
        kind: {$ref: "#/components/schemas/SessionKind"}
        state: {$ref: "#/components/schemas/SessionState"}
        reconnect_count: {type: integer}
        last_reconnect_reason: {type: [string, "null"]}
        scopes: {type: array, items: {type: string}}
        target_port: {type: [integer, "null"]}
        target_protocol: {type: [string, "null"]}
        target_path: {type: [string, "null"]}
        attach:
          oneOf: [{$ref: "#/components/schemas/Attach"}, {type: "null"}]
        created_at: {$ref: "#/components/schemas/Time"}
        updated_at: {$ref: "#/components/schemas/Time"}
        expires_at: {$ref: "#/components/schemas/Time"}
    ServerFrame:
      $ref: "#/components/schemas/Exit"
      description: |
        | `type` | Fields |
        | --- | --- |
        | `command` | `command` |
        | `attached`, `backend_reconnected` | `route_generation`, `current_node_id`; the first also `session_id` |
        | `process_started` | `process_id`, `pid` |
        | `stdout`, `stderr` | `seq`, `data_base64` |
        | `process_exited` | `process_id`, `exit_code`, `status`, `output_truncated` |
        | `input_accepted`, `control_accepted` | `seq` |
        | `file_event` | `seq`, `path`, `kind` |
        | `eof` | none; a tcp port has ended its side |
        | `backend_reconnecting` | `route_generation`, `reason` |
        | `resync_required`, `closed` | `reason` |
        | `error` | `code`, `message`, `retryable`, `details`; with `seq` it answers a client's frame and ends nothing |
      required: [type]
      properties:
        type: {type: string}
        event_id: {type: integer, description: "On a WebSocket, what SSE puts in `id:`."}
        command: {$ref: "#/components/schemas/Command"}
        session_id: {type: string}
        route_generation: {type: integer}
        current_node_id: {type: string}
        process_id: {type: string}
        pid: {type: integer}
        seq: {type: integer}
        path: {type: string}
        kind: {$ref: "#/components/schemas/FileChange"}
        data_base64: {$ref: "#/components/schemas/Base64"}
        status: {$ref: "#/components/schemas/ExitStatus"}
        output_truncated: {type: boolean}
        reason: {type: string}
        code: {type: string}
        message: {type: string}
        retryable: {type: boolean}
        details: {$ref: "#/components/schemas/Details"}
    ClientFrame:
      type: object
      description: At most 2 MiB.
      required: [type]
      properties:
        type: {enum: [attach, input, close_stdin, signal, resize, heartbeat, close]}
        seq: {type: integer, minimum: 0, description: The answer repeats it.}
        token: {type: string}
        data_base64: {$ref: "#/components/schemas/Base64"}
        signal: {type: integer, minimum: 1, maximum: 64}
        cols: {type: integer, minimum: 1, maximum: 65535}
        rows: {type: integer, minimum: 1, maximum: 65535}

    Path:
      type: string
      minLength: 1
      maxLength: 4095
      description: A relative path, or one that begins with `~/`, starts at the user's home.
    FileUser:
      type: string
      maxLength: 256
      description: Whose home is meant, and who owns what is made. It does not limit access.
    FileMode: {type: string, description: In octal., pattern: "^0*[0-7]{1,4}$", examples: ["755"]}
    Globs:
      type: array
      maxItems: 256
      description: Each is a relative path. 65536 bytes in all.
      items: {type: string, pattern: "^[^/]", not: {pattern: '(^|/)[.][.](/|$)'}, examples: ["src/**/*.py"]}
    FilePlace:
      type: object
      required: [path]
      properties:
        path: {$ref: "#/components/schemas/Path"}
        user: {$ref: "#/components/schemas/FileUser"}
    FileWrite:
      type: object
      required: [path, data_base64]
      properties:
        path: {$ref: "#/components/schemas/Path"}
        data_base64: {$ref: "#/components/schemas/Base64"}
        append: {type: boolean, default: false}
    FileEntry:
      type: object
      required: [path, name, file_type, size_bytes, mode, modified_at, owner_uid, owner_gid,
                 symlink_target, link_count]
      properties:
        path: {type: string}
        name: {type: string}
        file_type: {enum: [file, directory, symlink, other]}
        size_bytes: {type: integer}
        mode: {type: integer, description: The permission bits.}
        modified_at: {$ref: "#/components/schemas/Time"}
        owner_uid: {type: integer}
        owner_gid: {type: integer}
        symlink_target: {type: [string, "null"]}
        link_count: {type: integer}
    FileChange: {enum: [created, modified, removed, renamed, chmod, unknown]}
    ChangeLog:
      type: object
      required: [monitoring_enabled, observed_since]
      properties:
        monitoring_enabled: {type: boolean}
        observed_since: {$ref: "#/components/schemas/TimeOrNull"}
    Changes:
      $ref: "#/components/schemas/ChangeLog"
      required: [files, retained_since, cursor, overflowed]
      properties:
        files:
          type: array
          items:
            type: object
            required: [path, root, last_modified_at, kinds]
            properties:
              path: {type: string, description: Relative to `root`.}
              root: {type: string}
              last_modified_at: {$ref: "#/components/schemas/Time"}
              kinds: {type: array, items: {$ref: "#/components/schemas/FileChange"}}
        retained_since: {$ref: "#/components/schemas/TimeOrNull"}
        cursor: {type: [string, "null"]}
        overflowed: {type: boolean, description: Changes that were asked for may be missing.}

    Port: {type: integer, minimum: 1, maximum: 65535}
    Exposure:
      type: object
      required: [port, protocol, visibility, desired_state, apply_state, url, token, created_at,
                 updated_at]
      properties:
        port: {$ref: "#/components/schemas/Port"}
        protocol: {enum: [tcp]}
        visibility: {enum: [private, public]}
        desired_state: {enum: [open, closed]}
        apply_state: {enum: [applied]}
        url: {type: [string, "null"], description: Null when closed.}
        token:
          type: [string, "null"]
          description: For an open, private port. Send it in `Warren-Port-Token`.
        last_error: {type: "null"}
        last_bridge_status: {type: "null"}
        last_applied_bridge_generation: {type: "null"}
        last_observed_at: {type: "null"}
        created_at: {$ref: "#/components/schemas/Time"}
        updated_at: {$ref: "#/components/schemas/Time"}

    Template:
      type: object
      required: [name, description, stock, variants, created_at, updated_at]
      properties:
        name: {type: string}
        description: {type: [string, "null"]}
        stock: {type: boolean, description: "The hosts bring it along, for every tenant."}
        created_at: {$ref: "#/components/schemas/TimeOrNull"}
        updated_at: {$ref: "#/components/schemas/TimeOrNull"}
        variants:
          type: array
          description: Its versions, newest first. A stock template has one for each digest and VMM.
          items:
            type: object
            required: [reference, content_hash, runtime, arch, tags, build_id, built_at,
                       artifact_size_bytes, resources]
            properties:
              reference: {type: string}
              content_hash: {type: string}
              runtime: {type: string, description: "A VMM, or `any`."}
              arch: {type: string}
              tags: {type: array, items: {type: string}}
              build_id: {type: [string, "null"]}
              built_at: {$ref: "#/components/schemas/TimeOrNull"}
              artifact_size_bytes: {type: [integer, "null"]}
              resources: {$ref: "#/components/schemas/TemplateResources"}
    TemplateResources:
      type: object
      properties:
        vcpu: {type: integer, minimum: 1, maximum: 32}
        memory_mib: {type: integer, minimum: 256, maximum: 65536}
    Pool:
      type: object
      required: [template, tag, template_digest, resources, size, ready]
      properties:
        template: {type: string}
        tag: {type: string}
        template_digest: {type: [string, "null"], description: Null for a stock template.}
        resources: {$ref: "#/components/schemas/TemplateResources"}
        size: {type: integer}
        ready: {type: integer}
    BuildRequest:
      type: object
      required: [name]
      oneOf:
        - required: [image]
        - required: [archive]
        - required: [template]
        - required: [dockerfile]
        - required: [dockerfile_base64]
      dependentSchemas:
        context: &needs_dockerfile {anyOf: [{required: [dockerfile]}, {required: [dockerfile_base64]}]}
        build_args: *needs_dockerfile
        target: *needs_dockerfile
      properties:
        name:
          type: string
          description: "`NAME` or `NAME:TAG`."
          pattern: "^[A-Za-z0-9._-]{1,255}(:[A-Za-z0-9_][A-Za-z0-9._-]{0,127})?$"
          not: {pattern: "^[.]+(:|$)"}
        tags:
          type: array
          description: "With no tag at all: `latest`."
          maxItems: 100
          items: {$ref: "#/components/schemas/Tag"}
        description: {type: string, maxLength: 1024}
        image:
          type: string
          description: As `docker pull` takes it.
          pattern: '^[A-Za-z0-9._:/@\[\]-]{1,512}$'
          not: {pattern: //}
        archive:
          $ref: "#/components/schemas/Digest"
          description: "An upload: what `docker save` wrote, or an OCI layout."
        template: {$ref: "#/components/schemas/TemplateReference"}
        dockerfile: {type: string}
        dockerfile_base64:
          $ref: "#/components/schemas/Base64"
          description: The file's bytes, however it was saved.
        context:
          $ref: "#/components/schemas/Digest"
          description: "An upload: a tar, which may be compressed."
        build_args: {$ref: "#/components/schemas/Environment"}
        target: {type: string, description: The stage to stop at.}
        start_command: {type: string, maxLength: 65536}
        ready_command: {type: string, maxLength: 65536}
        ready_timeout: {$ref: "#/components/schemas/Duration"}
        step_timeout: {$ref: "#/components/schemas/Duration"}
        no_cache: {type: boolean, default: false}
        resources:
          $ref: "#/components/schemas/TemplateResources"
          description: Of the build, and of the template's sandboxes unless they ask for others.
        network_policy:
          $ref: "#/components/schemas/NetworkPolicy"
          description: For the steps. The default is the public internet, within the ceilings.
        registries:
          type: array
          description: Credentials. They are neither stored nor returned.
          items:
            type: object
            required: [username, password]
            additionalProperties: false
            properties:
              host: {type: string, description: Needed if the images come from more than one.}
              username: {type: string, maxLength: 256}
              password: {type: string, maxLength: 16384}
    Build:
      type: object
      required: [id, template, tags, state, template_digest, error, resources, node, attempts,
                 created_at, started_at, finished_at]
      properties:
        id: {type: string}
        template: {type: string}
        tags: {type: array, items: {type: string}}
        state:
          enum: [waiting, queued, running, succeeded, failed, canceled]
          description: A `waiting` build is one whose steps an E2B client has yet to send.
        template_digest: {type: [string, "null"]}
        error:
          type: [object, "null"]
          required: [code, message]
          properties: {code: {type: string}, message: {type: string}}
        resources: {$ref: "#/components/schemas/TemplateResources"}
        node: {type: [string, "null"]}
        attempts: {type: integer}
        created_at: {$ref: "#/components/schemas/TimeOrNull"}
        started_at: {$ref: "#/components/schemas/TimeOrNull"}
        finished_at: {$ref: "#/components/schemas/TimeOrNull"}
    BuildLine:
      type: object
      required: [id, type, step, text, created_at]
      properties:
        id: {type: integer}
        type: {enum: [status, output], description: "`output` is a command's own."}
        step:
          type: [integer, "null"]
          description: From 1, through all stages. 0 is a stage's source, and null is the finish.
        text: {type: string}
        created_at: {$ref: "#/components/schemas/TimeOrNull"}
    Limits:
      type: object
      description: Null or absent is no limit.
      additionalProperties: false
      properties:
        sandboxes: {type: [integer, "null"], minimum: 1}
        vcpus: {type: [integer, "null"], minimum: 1}
        memory_mib: {type: [integer, "null"], minimum: 1}
        requests_per_second: {type: [integer, "null"], minimum: 1, maximum: 1000000}
        total_sandboxes:
          type: [integer, "null"]
          minimum: 1
          description: Sandboxes in any state, suspended and stopped ones too, but not those of jobs.
    Tenant:
      type: object
      required: [name, limits, usage, created_at]
      properties:
        name: {type: string}
        limits: {$ref: "#/components/schemas/Limits"}
        usage:
          type: object
          properties:
            sandboxes: {type: integer}
            vcpus: {type: integer}
            memory_mib: {type: integer}
            total_sandboxes: {type: integer}
        created_at: {type: [string, "null"], format: date-time}
    Key:
      type: object
      required: [id, name, tenant, role, created_at]
      properties:
        id: {type: string}
        name: {type: [string, "null"]}
        tenant: {type: string}
        role: {enum: [member, admin, operator]}
        secret: {type: string}
        created_at: {type: string, format: date-time}
    LifecycleEvent:
      type: object
      required: [id, type, sandbox_id, node, reason, message, created_at]
      properties:
        id: {type: integer}
        type: {type: string, examples: [sandbox.created, sandbox.paused, sandbox.deleted]}
        sandbox_id: {type: string}
        node: {type: string}
        reason: {type: [string, "null"], examples: [deleted, deadline, out_of_memory, host_lost]}
        message: {type: [string, "null"]}
        created_at: {type: string, format: date-time}
    AuditEntry:
      type: object
      required: [id, type, key_id, client, method, path, status, made_id, request_id, created_at]
      properties:
        id: {type: integer}
        type: {const: request}
        key_id: {type: string}
        client: {type: string}
        method: {type: string}
        path: {type: string}
        status: {type: integer}
        made_id: {type: [string, "null"]}
        request_id: {type: string}
        created_at: {type: string, format: date-time}

    JobRequest:
      type: object
      required: [command]
      additionalProperties: false
      properties:
        template: {$ref: "#/components/schemas/TemplateReference", default: base}
        name: {type: string, maxLength: 256}
        command: {$ref: "#/components/schemas/Argv"}
        env: {$ref: "#/components/schemas/CommandEnvironment"}
        cwd: {$ref: "#/components/schemas/WorkingFolder"}
        user: *user
        files:
          description: 16 MiB in all.
          oneOf:
            - type: object
              maxProperties: 1024
              propertyNames: {$ref: "#/components/schemas/Path"}
              additionalProperties: {type: string, description: The text of the file at that path.}
            - type: array
              maxItems: 1024
              items:
                type: object
                required: [path]
                oneOf: [{required: [text]}, {required: [data_base64]}]
                properties:
                  path: {type: string, minLength: 1, maxLength: 4096, description: From `cwd`.}
                  text: {type: string}
                  data_base64: {$ref: "#/components/schemas/Base64"}
                  mode: {$ref: "#/components/schemas/FileMode", default: "644"}
        resources: {$ref: "#/components/schemas/Resources"}
        runtime: {$ref: "#/components/schemas/Runtime"}
        network_policy: {$ref: "#/components/schemas/NetworkPolicy"}
        node_labels: {$ref: "#/components/schemas/NodeLabels"}
        timeout: {$ref: "#/components/schemas/Duration", default: 1h, description: At most 7 days.}
        priority: {type: integer, minimum: -1000, maximum: 1000, default: 0}
        max_attempts: {type: integer, minimum: 1, maximum: 100, default: 3}
        retry_on_failure: {type: boolean, default: false}
        artifacts:
          type: array
          description: Globs below `cwd`.
          maxItems: 256
          items: {type: string, pattern: "^[^/]", not: {pattern: '^\.\./'}, examples: ["out/**"]}
        webhook:
          oneOf:
            - &webhook_url {type: string, pattern: "^https?://.+", maxLength: 2048}
            - type: object
              required: [url]
              properties: {url: *webhook_url, secret: {type: string, maxLength: 256}}
        metadata: {$ref: "#/components/schemas/Metadata"}
    JobState: {enum: [queued, running, succeeded, failed, canceled]}
    JobAccepted:
      type: object
      required: [job_id]
      properties:
        job_id: {type: string}
        job: {$ref: "#/components/schemas/Job"}
    Job:
      type: object
      required: [id, state, attempts, result]
      properties:
        id: {type: string}
        batch_id: {type: [string, "null"]}
        name: {type: [string, "null"]}
        state: {$ref: "#/components/schemas/JobState"}
        attempts: {type: integer}
        max_attempts: {type: integer}
        priority: {type: integer}
        template: {type: string}
        command: {type: array, items: {type: string}}
        timeout: {$ref: "#/components/schemas/Duration"}
        metadata: {$ref: "#/components/schemas/Metadata"}
        retry_of: {type: [string, "null"]}
        sandbox_id: {type: [string, "null"]}
        node: {type: [string, "null"]}
        result:
          type: [object, "null"]
          description: As an exec's, with artifact_count and artifact_problem.
        error:
          type: [object, "null"]
          description: Why the last attempt gave no result.
        webhook:
          type: [object, "null"]
          properties:
            url: {type: string}
            state: {enum: [pending, delivered, failed]}
            tries: {type: integer}
            problem: {type: [string, "null"]}
        created_at: {$ref: "#/components/schemas/Time"}
        started_at: {$ref: "#/components/schemas/TimeOrNull"}
        finished_at: {$ref: "#/components/schemas/TimeOrNull"}
        expires_at: {$ref: "#/components/schemas/TimeOrNull"}
    JobBatch:
      type: object
      properties:
        id: {type: string}
        finished: {type: boolean}
        total: {type: integer}
        queued: {type: integer}
        running: {type: integer}
        succeeded: {type: integer}
        failed: {type: integer}
        canceled: {type: integer}
    Artifact:
      type: object
      properties: {path: {type: string}, size: {type: integer}}
    Node:
      type: object
      required: [name, connected, ready, problem, vmm, accelerator, memory_mib, used_memory_mib,
                 vcpus, used_vcpus, sandboxes, free_disk_mib, labels, pools]
      properties:
        name: {type: string}
        connected: {type: boolean}
        ready: {type: boolean, description: It can make a sandbox without booting first.}
        cordoned: {type: boolean}
        draining: {type: boolean}
        version: {type: string}
        problem: {type: [string, "null"], description: Why it takes no work.}
        has_network: {type: boolean}
        network_problem: {type: [string, "null"], description: "Why not, and the remedy."}
        vmm: {type: string}
        accelerator: {enum: [kvm, emulation]}
        vmm_version: {type: [string, "null"]}
        cpu_model: {type: [string, "null"]}
        snapshot_compatibility:
          type: string
          description: Hosts with the same tag can run each other's snapshots.
        confinement:
          type: object
          description: What the host does for each VMM.
          required: [own_user, jail, cgroup, disk_limits]
          properties:
            own_user: {type: boolean, description: No other VM has its uid.}
            jail: {type: boolean, description: It has a root and namespaces of its own.}
            cgroup: {type: boolean, description: "Its memory, CPU and threads are limited."}
            disk_limits: {type: boolean, description: Its cgroup also limits its disk's rates.}
        memory_mib: {type: integer}
        used_memory_mib: {type: integer}
        vcpus: {type: integer}
        used_vcpus: {type: integer}
        sandboxes: {type: integer}
        strays: {type: integer, description: Sandboxes that it runs and Redis has lost.}
        free_disk_mib: {type: integer}
        labels: {$ref: "#/components/schemas/Labels"}
        pools:
          type: array
          items:
            type: object
            required: [template_digest, vcpu, memory_mib, target, ready]
            properties:
              template_digest: {type: string}
              vcpu: {type: integer}
              memory_mib: {type: integer}
              target: {type: integer}
              ready: {type: integer}
