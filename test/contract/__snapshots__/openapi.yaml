paths:
  /v1/agents/{agent}/connect:
    post:
      operationId: connect
      summary: Make the agent known to the ledger, and learn what a client needs of
        its config
      security:
        - token: []
      x-roles:
        - agent
      parameters:
        - schema:
            type: string
          required: true
          name: agent
          in: path
      requestBody:
        required: false
        content:
          application/json:
            schema:
              type: object
              properties: {}
              additionalProperties: false
      responses:
        "200":
          description: The answer
          content:
            application/json:
              schema:
                type: object
                properties:
                  agent:
                    type: string
                  ledger:
                    type: string
                    description: The ledger's id
                  lease_ms:
                    type: number
                  messages:
                    type: boolean
                    description: Whether messages are recorded
                  release_parts:
                    type: object
                    additionalProperties:
                      type: string
                    description: What the config adds to a release, as digests
                  tools:
                    type: array
                    items:
                      type: object
                      properties:
                        name:
                          type: string
                        effect:
                          type: string
                          enum:
                            - read
                            - write
                            - handoff
                            - contact
                        may_wait:
                          type: boolean
                          description: Whether a live call could have to wait for a person
                        simulate: {}
                        redact:
                          type: array
                          items:
                            type: array
                            items:
                              type: string
                        reads:
                          type: array
                          items:
                            type: object
                            properties:
                              setting:
                                type: string
                                enum:
                                  - target
                                  - compare
                                  - ignore
                                  - exposure
                                  - recipient
                                  - rule
                                  - facts
                                  - summary
                                  - by
                                  - latest
                              rule:
                                type: string
                              path:
                                type: array
                                items:
                                  type: string
                            required:
                              - setting
                              - path
                          description: The arguments that the config names, to be checked against the
                            tool's schema
                      required:
                        - name
                        - effect
                        - may_wait
                        - redact
                        - reads
                required:
                  - agent
                  - ledger
                  - lease_ms
                  - messages
                  - release_parts
                  - tools
        default:
          description: Why there is none
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Failure"
  /v1/agents/{agent}/runs:
    post:
      operationId: openRun
      summary: Open a run of a case, or continue it
      security:
        - token: []
      x-roles:
        - agent
      parameters:
        - schema:
            type: string
          required: true
          name: agent
          in: path
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                case:
                  type: string
                  minLength: 1
                  maxLength: 256
                slice_key:
                  type: string
                  minLength: 1
                  maxLength: 256
                context:
                  type: object
                  description: Facts for rules to read
                input:
                  type: object
                  description: What the agent was given. Reviewers see it
                turn:
                  anyOf:
                    - type: string
                      minLength: 1
                      maxLength: 256
                    - type: integer
                observe:
                  type: boolean
                tool_definitions:
                  type: object
                  description: What the model is told of each tool, by the tool's name
                mcp_tools:
                  type: object
                  description: The same, for tools as an MCP server lists them
                release:
                  type: object
                  description: Adds to the config's `release`, such as the prompt and the model
                release_files:
                  type: object
                  additionalProperties:
                    type: string
                  description: The SHA-256 of each of the client's own files, by path, with LF
                    line ends and no byte order mark
              required:
                - case
              additionalProperties: false
      responses:
        "200":
          description: The answer
          content:
            application/json:
              schema:
                type: object
                properties:
                  id:
                    type: string
                  attempt:
                    type: integer
                  turn:
                    type: string
                  release:
                    type: string
                  mode:
                    type: string
                    enum:
                      - shadow
                      - live
                  handled_by:
                    type: string
                    enum:
                      - people
                      - agent
                  cause:
                    type: string
                    description: Why people have the case, if this run has already given it up
                required:
                  - id
                  - attempt
                  - turn
                  - release
                  - mode
                  - handled_by
        default:
          description: Why there is none
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Failure"
  /v1/agents/{agent}/runs/{run}/ask:
    post:
      operationId: askAboutAction
      summary: Ask whether a call must wait for a person. It claims nothing
      security:
        - token: []
      x-roles:
        - agent
      parameters:
        - schema:
            type: string
          required: true
          name: agent
          in: path
        - schema:
            type: string
          required: true
          name: run
          in: path
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                tool:
                  type: string
                args: {}
                sent:
                  description: The arguments as the model sent them, if a schema has filled in or
                    changed some
                facts:
                  type: object
                  description: Values that rules read as `facts`. They come from your code, never
                    from the model
                facts_error:
                  type: string
                  description: Why your code could give no facts. The call is blocked, and
                    recorded
                messages:
                  type: array
                  items:
                    type: object
                    properties:
                      role:
                        type: string
                        enum:
                          - user
                          - assistant
                          - system
                      content:
                        type: string
                      precedes:
                        type: array
                        items:
                          type: string
                          minLength: 1
                          maxLength: 256
                        description: The `call_id` of calls already sent that it was said before
                    required:
                      - role
                      - content
                    additionalProperties: false
                  description: What was said before this, and has not yet been sent
                messages_before:
                  type: integer
                  minimum: 0
                  description: How many messages the attempt had before these, so that a resend
                    adds none
                call_id:
                  type: string
                  minLength: 1
                  maxLength: 256
                  description: The model's id for the call
                step:
                  type: string
                  maxLength: 256
                  description: Tells apart calls to which a provider gave one id
                request:
                  type: integer
                  minimum: 1
                  description: New for each call of the attempt, and the same in a resend. With
                    none, equal calls are one call
                edited:
                  type: boolean
                  description: The arguments are those of a reviewer in the agent's framework
                malformed:
                  type: object
                  properties:
                    reason:
                      type: string
                      maxLength: 1000000
                    discreet:
                      type: string
                      maxLength: 256
                      description: Kept instead on a tool that redacts
                  required:
                    - reason
                  additionalProperties: false
                  description: Why JSON cannot hold the arguments. The call is blocked, and
                    recorded
                simulation:
                  anyOf:
                    - type: string
                      enum:
                        - deferred
                    - type: object
                      properties:
                        state:
                          type: string
                          enum:
                            - succeeded
                            - failed
                            - unknown
                            - errored
                          description: "`failed` only if it is certain that nothing was done. `errored`:
                            the result is an error"
                        result: {}
                        error:
                          type: string
                        unrecorded:
                          type: boolean
                          description: There was a result, but JSON cannot hold it
                      required:
                        - state
                      additionalProperties: false
                  description: "In place of the config's `simulate`: how a simulation ends, or
                    `deferred` to settle it afterwards"
                overlay:
                  type: boolean
                  description: The client will show this read the run's simulated writes
                attempt:
                  type: integer
                  description: From opening the run. Needed once the run has several turns
              required:
                - tool
              additionalProperties: false
      responses:
        "200":
          description: The answer
          content:
            application/json:
              schema:
                type: object
                properties:
                  must_wait:
                    type: boolean
                  id:
                    type: string
                    description: The id to approve, if the call must wait
                required:
                  - must_wait
        default:
          description: Why there is none
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Failure"
  /v1/agents/{agent}/runs/{run}/actions:
    post:
      operationId: requestAction
      summary: Ask for the verdict on a call. `allowed` is a claim, and is given once
      security:
        - token: []
      x-roles:
        - agent
      parameters:
        - schema:
            type: string
          required: true
          name: agent
          in: path
        - schema:
            type: string
          required: true
          name: run
          in: path
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                tool:
                  type: string
                args: {}
                sent:
                  description: The arguments as the model sent them, if a schema has filled in or
                    changed some
                facts:
                  type: object
                  description: Values that rules read as `facts`. They come from your code, never
                    from the model
                facts_error:
                  type: string
                  description: Why your code could give no facts. The call is blocked, and
                    recorded
                messages:
                  type: array
                  items:
                    type: object
                    properties:
                      role:
                        type: string
                        enum:
                          - user
                          - assistant
                          - system
                      content:
                        type: string
                      precedes:
                        type: array
                        items:
                          type: string
                          minLength: 1
                          maxLength: 256
                        description: The `call_id` of calls already sent that it was said before
                    required:
                      - role
                      - content
                    additionalProperties: false
                  description: What was said before this, and has not yet been sent
                messages_before:
                  type: integer
                  minimum: 0
                  description: How many messages the attempt had before these, so that a resend
                    adds none
                call_id:
                  type: string
                  minLength: 1
                  maxLength: 256
                  description: The model's id for the call
                step:
                  type: string
                  maxLength: 256
                  description: Tells apart calls to which a provider gave one id
                request:
                  type: integer
                  minimum: 1
                  description: New for each call of the attempt, and the same in a resend. With
                    none, equal calls are one call
                edited:
                  type: boolean
                  description: The arguments are those of a reviewer in the agent's framework
                malformed:
                  type: object
                  properties:
                    reason:
                      type: string
                      maxLength: 1000000
                    discreet:
                      type: string
                      maxLength: 256
                      description: Kept instead on a tool that redacts
                  required:
                    - reason
                  additionalProperties: false
                  description: Why JSON cannot hold the arguments. The call is blocked, and
                    recorded
                simulation:
                  anyOf:
                    - type: string
                      enum:
                        - deferred
                    - type: object
                      properties:
                        state:
                          type: string
                          enum:
                            - succeeded
                            - failed
                            - unknown
                            - errored
                          description: "`failed` only if it is certain that nothing was done. `errored`:
                            the result is an error"
                        result: {}
                        error:
                          type: string
                        unrecorded:
                          type: boolean
                          description: There was a result, but JSON cannot hold it
                      required:
                        - state
                      additionalProperties: false
                  description: "In place of the config's `simulate`: how a simulation ends, or
                    `deferred` to settle it afterwards"
                overlay:
                  type: boolean
                  description: The client will show this read the run's simulated writes
                attempt:
                  type: integer
                  description: From opening the run. Needed once the run has several turns
              required:
                - tool
              additionalProperties: false
      responses:
        "200":
          description: The answer
          content:
            application/json:
              schema:
                type: object
                properties:
                  verdict:
                    type: string
                    enum:
                      - allowed
                      - simulated
                      - blocked
                      - pending
                      - replayed
                    description: Run the tool only on `allowed`
                  id:
                    type: string
                    description: The action's id, and the tool's idempotency key
                  args:
                    description: "Run the tool with these: a person approved the call in this
                      spelling"
                  result:
                    description: What to tell the agent, when `simulated` or `replayed`
                  unsettled:
                    type: boolean
                    description: This simulation is yet to be settled
                  writes:
                    type: array
                    items:
                      type: object
                      properties:
                        tool:
                          type: string
                        args: {}
                        result: {}
                      required:
                        - tool
                    description: "For an `overlay` in shadow: the run's simulated writes, oldest
                      first"
                  code:
                    type: string
                    enum:
                      - unlisted_tool
                      - invalid_args
                      - denied
                      - expression_failed
                      - invalid_exposure
                      - duplicate
                      - over_limit
                      - too_many_actions
                      - agent_off
                      - killed
                      - tripwire
                      - not_signed
                      - not_granted
                      - not_live_tool
                      - handed_back
                      - approval_required
                      - rejected
                      - outside_run
                      - ledger_unavailable
                  rule:
                    type: string
                  reason:
                    type: string
                    description: For people. Tell the model only that the call was refused
                  audits:
                    type: array
                    items:
                      type: string
                    description: The `audit` rules that marked a blocked or pending call
                required:
                  - verdict
        default:
          description: Why there is none
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Failure"
  /v1/agents/{agent}/actions/{action}/settle:
    post:
      operationId: settleAction
      summary: Say how an allowed action ended. Only the first report counts
      security:
        - token: []
      x-roles:
        - agent
      parameters:
        - schema:
            type: string
          required: true
          name: agent
          in: path
        - schema:
            type: string
          required: true
          name: action
          in: path
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                state:
                  type: string
                  enum:
                    - succeeded
                    - failed
                    - unknown
                    - errored
                  description: "`failed` only if it is certain that nothing was done. `errored`:
                    the result is an error"
                result: {}
                error:
                  type: string
                unrecorded:
                  type: boolean
                  description: There was a result, but JSON cannot hold it
              required:
                - state
              additionalProperties: false
      responses:
        "200":
          description: The answer
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Action"
        default:
          description: Why there is none
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Failure"
  /v1/agents/{agent}/runs/{run}/overruled:
    post:
      operationId: overruleProposal
      summary: Record a proposal that the framework's own review step edited or rejected
      security:
        - token: []
      x-roles:
        - agent
      parameters:
        - schema:
            type: string
          required: true
          name: agent
          in: path
        - schema:
            type: string
          required: true
          name: run
          in: path
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                tool:
                  type: string
                args: {}
                sent:
                  description: The arguments as the model sent them, if a schema has filled in or
                    changed some
                facts:
                  type: object
                  description: Values that rules read as `facts`. They come from your code, never
                    from the model
                facts_error:
                  type: string
                  description: Why your code could give no facts. The call is blocked, and
                    recorded
                messages:
                  type: array
                  items:
                    type: object
                    properties:
                      role:
                        type: string
                        enum:
                          - user
                          - assistant
                          - system
                      content:
                        type: string
                      precedes:
                        type: array
                        items:
                          type: string
                          minLength: 1
                          maxLength: 256
                        description: The `call_id` of calls already sent that it was said before
                    required:
                      - role
                      - content
                    additionalProperties: false
                  description: What was said before this, and has not yet been sent
                messages_before:
                  type: integer
                  minimum: 0
                  description: How many messages the attempt had before these, so that a resend
                    adds none
                call_id:
                  type: string
                  minLength: 1
                  maxLength: 256
                  description: The model's id for the call
                step:
                  type: string
                  maxLength: 256
                  description: Tells apart calls to which a provider gave one id
                request:
                  type: integer
                  minimum: 1
                  description: New for each call of the attempt, and the same in a resend. With
                    none, equal calls are one call
                edited:
                  type: boolean
                  description: The arguments are those of a reviewer in the agent's framework
                malformed:
                  type: object
                  properties:
                    reason:
                      type: string
                      maxLength: 1000000
                    discreet:
                      type: string
                      maxLength: 256
                      description: Kept instead on a tool that redacts
                  required:
                    - reason
                  additionalProperties: false
                  description: Why JSON cannot hold the arguments. The call is blocked, and
                    recorded
                simulation:
                  anyOf:
                    - type: string
                      enum:
                        - deferred
                    - type: object
                      properties:
                        state:
                          type: string
                          enum:
                            - succeeded
                            - failed
                            - unknown
                            - errored
                          description: "`failed` only if it is certain that nothing was done. `errored`:
                            the result is an error"
                        result: {}
                        error:
                          type: string
                        unrecorded:
                          type: boolean
                          description: There was a result, but JSON cannot hold it
                      required:
                        - state
                      additionalProperties: false
                  description: "In place of the config's `simulate`: how a simulation ends, or
                    `deferred` to settle it afterwards"
                overlay:
                  type: boolean
                  description: The client will show this read the run's simulated writes
                attempt:
                  type: integer
                  description: From opening the run. Needed once the run has several turns
              required:
                - tool
              additionalProperties: false
      responses:
        "200":
          description: The answer
          content:
            application/json:
              schema:
                type: object
                properties:
                  id:
                    type: string
                    description: Absent if the run has ended
        default:
          description: Why there is none
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Failure"
  /v1/agents/{agent}/actions/{action}/recheck:
    get:
      operationId: recheckAction
      summary: Ask whether an action that has paused may go on
      security:
        - token: []
      x-roles:
        - agent
      parameters:
        - schema:
            type: string
          required: true
          name: agent
          in: path
        - schema:
            type: string
          required: true
          name: action
          in: path
      responses:
        "200":
          description: The answer
          content:
            application/json:
              schema:
                type: object
                properties:
                  waiting:
                    type: boolean
                    description: Whether the call is still waiting for a person
                  halt:
                    type: object
                    properties:
                      code:
                        type: string
                        enum:
                          - agent_off
                          - killed
                          - tripwire
                          - not_signed
                          - not_granted
                          - not_live_tool
                          - handed_back
                      reason:
                        type: string
                    required:
                      - code
                      - reason
                    description: Present if the action may not go on
                required:
                  - waiting
        default:
          description: Why there is none
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Failure"
  /v1/agents/{agent}/runs/{run}/calls:
    get:
      operationId: listCalls
      summary: List a run's recorded calls, oldest first
      security:
        - token: []
      x-roles:
        - agent
      parameters:
        - schema:
            type: string
          required: true
          name: agent
          in: path
        - schema:
            type: string
          required: true
          name: run
          in: path
        - schema:
            type: string
          required: false
          name: tool
          in: query
        - schema:
            type: string
          required: false
          name: call_id
          in: query
        - schema:
            type:
              - integer
              - "null"
            description: From opening the run. Needed once the run has several turns
          required: false
          description: From opening the run. Needed once the run has several turns
          name: attempt
          in: query
      responses:
        "200":
          description: The answer
          content:
            application/json:
              schema:
                type: object
                properties:
                  calls:
                    type: array
                    items:
                      type: object
                      properties:
                        id:
                          type: string
                        attempt:
                          type: integer
                        turn:
                          type: string
                        tool:
                          type: string
                        args: {}
                        call_id:
                          type: string
                        step:
                          type: string
                        verdict:
                          type: string
                          enum:
                            - allowed
                            - simulated
                            - blocked
                            - pending
                        origin:
                          type: string
                          enum:
                            - overruled
                            - edited
                            - redelivered
                      required:
                        - id
                        - attempt
                        - turn
                        - tool
                        - verdict
                required:
                  - calls
        default:
          description: Why there is none
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Failure"
  /v1/agents/{agent}/runs/{run}/summary:
    get:
      operationId: summariseRun
      summary: Learn how an attempt would end, were it finished now
      security:
        - token: []
      x-roles:
        - agent
      parameters:
        - schema:
            type: string
          required: true
          name: agent
          in: path
        - schema:
            type: string
          required: true
          name: run
          in: path
        - schema:
            type:
              - integer
              - "null"
            description: From opening the run. Needed once the run has several turns
          required: false
          description: From opening the run. Needed once the run has several turns
          name: attempt
          in: query
      responses:
        "200":
          description: The answer
          content:
            application/json:
              schema:
                type: object
                properties:
                  id:
                    type: string
                  status:
                    type: string
                    enum:
                      - completed
                      - handed_back
                      - awaiting_approval
                  run_status:
                    type: string
                    description: The status that the ledger has for the whole run, such as `errored`
                      or `stopped`
                  cause:
                    type: string
                    description: "Why people have the case: a hand-back's cause, or `handoff`"
                  mode:
                    type: string
                    enum:
                      - shadow
                      - live
                  handled_by:
                    type: string
                    enum:
                      - people
                      - agent
                required:
                  - id
                  - status
                  - run_status
                  - mode
                  - handled_by
        default:
          description: Why there is none
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Failure"
  /v1/agents/{agent}/runs/{run}/finish:
    post:
      operationId: finishRun
      summary: End an attempt, and learn who has the case
      security:
        - token: []
      x-roles:
        - agent
      parameters:
        - schema:
            type: string
          required: true
          name: agent
          in: path
        - schema:
            type: string
          required: true
          name: run
          in: path
      requestBody:
        required: false
        content:
          application/json:
            schema:
              type: object
              properties:
                messages:
                  type: array
                  items:
                    type: object
                    properties:
                      role:
                        type: string
                        enum:
                          - user
                          - assistant
                          - system
                      content:
                        type: string
                      precedes:
                        type: array
                        items:
                          type: string
                          minLength: 1
                          maxLength: 256
                        description: The `call_id` of calls already sent that it was said before
                    required:
                      - role
                      - content
                    additionalProperties: false
                  description: What was said before this, and has not yet been sent
                messages_before:
                  type: integer
                  minimum: 0
                  description: How many messages the attempt had before these, so that a resend
                    adds none
                error:
                  type: string
                  description: The agent's own failure. A live case is then handed back
                refused:
                  type: string
                  description: The id of the blocked action that caused the `error`
                interrupted:
                  type: boolean
                  description: A pending call or a halt ended the agent's work before it was done
                halt:
                  type: string
                  enum:
                    - agent_off
                    - killed
                    - tripwire
                    - not_signed
                    - not_granted
                    - not_live_tool
                    - handed_back
                  description: The code of that halt
                paused:
                  type: boolean
                  description: The agent's framework is waiting for an answer, so the work is not
                    done
                cost:
                  type: number
                  minimum: 0
                tokens:
                  type: object
                  properties:
                    input:
                      type: number
                      minimum: 0
                    output:
                      type: number
                      minimum: 0
                  required:
                    - input
                    - output
                  additionalProperties: false
                duration_ms:
                  type: number
                  minimum: 0
                attempt:
                  type: integer
                  description: From opening the run. Needed once the run has several turns
              additionalProperties: false
      responses:
        "200":
          description: The answer
          content:
            application/json:
              schema:
                type: object
                properties:
                  id:
                    type: string
                  status:
                    type: string
                    enum:
                      - completed
                      - handed_back
                      - awaiting_approval
                  run_status:
                    type: string
                    description: The status that the ledger has for the whole run, such as `errored`
                      or `stopped`
                  cause:
                    type: string
                    description: "Why people have the case: a hand-back's cause, or `handoff`"
                  mode:
                    type: string
                    enum:
                      - shadow
                      - live
                  handled_by:
                    type: string
                    enum:
                      - people
                      - agent
                required:
                  - id
                  - status
                  - run_status
                  - mode
                  - handled_by
        default:
          description: Why there is none
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Failure"
  /v1/agents/{agent}/signal:
    get:
      operationId: readSignal
      summary: Learn whether the agent is killed or off
      security:
        - token: []
      x-roles:
        - agent
      parameters:
        - schema:
            type: string
          required: true
          name: agent
          in: path
      responses:
        "200":
          description: The answer
          content:
            application/json:
              schema:
                type: object
                properties:
                  halt:
                    type: object
                    properties:
                      code:
                        type: string
                        enum:
                          - agent_off
                          - killed
                          - tripwire
                          - not_signed
                          - not_granted
                          - not_live_tool
                          - handed_back
                      reason:
                        type: string
                    required:
                      - code
                      - reason
                    description: Present while the agent is killed or off
        default:
          description: Why there is none
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Failure"
  /v1/agents/{agent}/would-act:
    post:
      operationId: wouldAct
      summary: Ask whether a release would get a case live. It assigns nothing
      security:
        - token: []
      x-roles:
        - agent
      parameters:
        - schema:
            type: string
          required: true
          name: agent
          in: path
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                case:
                  type: string
                  minLength: 1
                  maxLength: 256
                slice_key:
                  type: string
                  minLength: 1
                  maxLength: 256
                tool_definitions:
                  type: object
                  description: What the model is told of each tool, by the tool's name
                mcp_tools:
                  type: object
                  description: The same, for tools as an MCP server lists them
                release:
                  type: object
                  description: Adds to the config's `release`, such as the prompt and the model
                release_files:
                  type: object
                  additionalProperties:
                    type: string
                  description: The SHA-256 of each of the client's own files, by path, with LF
                    line ends and no byte order mark
              required:
                - case
              additionalProperties: false
      responses:
        "200":
          description: The answer
          content:
            application/json:
              schema:
                type: object
                properties:
                  would_act:
                    type: boolean
                required:
                  - would_act
        default:
          description: Why there is none
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Failure"
  /v1/agents/{agent}/cases/{case}:
    get:
      operationId: describeCase
      summary: Learn who has a case
      security:
        - token: []
      x-roles:
        - agent
      parameters:
        - schema:
            type: string
          required: true
          name: agent
          in: path
        - schema:
            type: string
          required: true
          name: case
          in: path
      responses:
        "200":
          description: The answer
          content:
            application/json:
              schema:
                type: object
                properties:
                  handled_by:
                    type: string
                    enum:
                      - people
                      - agent
                    description: Absent until the case is assigned
                  was_live:
                    type: boolean
                    description: Whether any release has had it live
                required:
                  - was_live
        default:
          description: Why there is none
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Failure"
  /v1/agents/{agent}/cases/{case}/decision:
    put:
      operationId: recordDecision
      summary: Record what people did on a case
      security:
        - token: []
      x-roles:
        - agent
        - operator
      parameters:
        - schema:
            type: string
          required: true
          name: agent
          in: path
        - schema:
            type: string
          required: true
          name: case
          in: path
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                actions:
                  type: array
                  items:
                    type: object
                    properties:
                      tool:
                        type: string
                        minLength: 1
                        maxLength: 256
                      args:
                        type: object
                      facts:
                        type: object
                    required:
                      - tool
                    additionalProperties: false
                source:
                  type: string
                  minLength: 1
                  maxLength: 256
                  default: people
              required:
                - actions
              additionalProperties: false
      responses:
        "200":
          description: The answer
          content:
            application/json:
              schema:
                type: object
                properties:
                  change:
                    type: string
                    enum:
                      - recorded
                      - replaced
                      - unchanged
                      - skipped_live
                required:
                  - change
        default:
          description: Why there is none
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Failure"
  /v1/me:
    get:
      operationId: getCaller
      summary: The token's name and role
      security:
        - token: []
      x-roles:
        - agent
        - reviewer
        - operator
      responses:
        "200":
          description: The answer
          content:
            application/json:
              schema:
                type: object
                properties:
                  name:
                    type: string
                  role:
                    type: string
                    enum:
                      - agent
                      - reviewer
                      - operator
                  agent:
                    type: string
                required:
                  - name
                  - role
        default:
          description: Why there is none
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Failure"
  /v1/agents:
    get:
      operationId: listAgents
      summary: The status of every agent that the token may see
      security:
        - token: []
      x-roles:
        - reviewer
        - operator
      responses:
        "200":
          description: The answer
          content:
            application/json:
              schema:
                type: object
                properties:
                  agents:
                    type: array
                    items:
                      $ref: "#/components/schemas/Status"
                required:
                  - agents
        default:
          description: Why there is none
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Failure"
  /v1/agents/{agent}:
    get:
      operationId: getStatus
      summary: An agent's stage, owners, locks and kills
      security:
        - token: []
      x-roles:
        - reviewer
        - operator
      parameters:
        - schema:
            type: string
          required: true
          name: agent
          in: path
        - schema:
            type: string
            minLength: 1
            maxLength: 256
            description: A prefix of its id, or its label. The default is the newest
          required: false
          description: A prefix of its id, or its label. The default is the newest
          name: release
          in: query
      responses:
        "200":
          description: The answer
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Status"
        default:
          description: Why there is none
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Failure"
  /v1/agents/{agent}/releases:
    get:
      operationId: listReleases
      summary: An agent's releases, oldest first
      security:
        - token: []
      x-roles:
        - reviewer
        - operator
      parameters:
        - schema:
            type: string
          required: true
          name: agent
          in: path
      responses:
        "200":
          description: The answer
          content:
            application/json:
              schema:
                type: object
                properties:
                  releases:
                    type: array
                    items:
                      type: object
                      properties:
                        id:
                          type: string
                        at:
                          type: string
                          format: date-time
                        label:
                          type: string
                        sign_off:
                          $ref: "#/components/schemas/SignOff"
                        changes:
                          type: array
                          items:
                            type: object
                            properties:
                              part:
                                type: string
                              change:
                                type: string
                                enum:
                                  - added
                                  - removed
                                  - changed
                            required:
                              - part
                              - change
                          description: How it differs from the release recorded before it
                      required:
                        - id
                        - at
                        - changes
                required:
                  - releases
        default:
          description: Why there is none
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Failure"
  /v1/agents/{agent}/kill:
    post:
      operationId: kill
      summary: Stop every action of the agent, in every process
      security:
        - token: []
      x-roles:
        - reviewer
        - operator
      parameters:
        - schema:
            type: string
          required: true
          name: agent
          in: path
      requestBody:
        required: false
        content:
          application/json:
            schema:
              type: object
              properties:
                reason:
                  type: string
              additionalProperties: false
      responses:
        "200":
          description: The answer
          content:
            application/json:
              schema:
                type: object
                properties:
                  agent:
                    type: string
                  in_flight:
                    type:
                      - array
                      - "null"
                    items:
                      $ref: "#/components/schemas/Action"
                    description: Actions admitted before the kill, which may still finish. `null` if
                      they could not be read
                required:
                  - agent
                  - in_flight
        default:
          description: Why there is none
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Failure"
  /v1/agents/{agent}/resume:
    post:
      operationId: resume
      summary: Lift a kill into shadow, and void every sign-off
      security:
        - token: []
      x-roles:
        - operator
      parameters:
        - schema:
            type: string
          required: true
          name: agent
          in: path
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                to:
                  type: string
                  enum:
                    - shadow
              required:
                - to
              additionalProperties: false
      responses:
        "200":
          description: The answer
          content:
            application/json:
              schema:
                type: object
                properties:
                  agent:
                    type: string
                  sign_offs:
                    type: array
                    items:
                      $ref: "#/components/schemas/SignOff"
                    description: Those in force again. With none, the agent is in shadow
                required:
                  - agent
                  - sign_offs
        default:
          description: Why there is none
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Failure"
  /v1/agents/{agent}/demote:
    post:
      operationId: demote
      summary: Lower every signed release, or one, to a percent or to shadow
      security:
        - token: []
      x-roles:
        - operator
      parameters:
        - schema:
            type: string
          required: true
          name: agent
          in: path
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                to:
                  anyOf:
                    - type: string
                      enum:
                        - shadow
                    - type: number
                      minimum: 0
                      maximum: 100
                release:
                  type: string
                  minLength: 1
                  maxLength: 256
              required:
                - to
              additionalProperties: false
      responses:
        "200":
          description: The answer
          content:
            application/json:
              schema:
                type: object
                properties:
                  demoted:
                    type: array
                    items:
                      type: object
                      properties:
                        release:
                          type: string
                        from:
                          type: number
                        to:
                          type: number
                          description: 0 is shadow
                      required:
                        - release
                        - from
                        - to
                required:
                  - demoted
        default:
          description: Why there is none
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Failure"
  /v1/agents/{agent}/check:
    get:
      operationId: getCheck
      summary: A release's criteria, measured beside required
      security:
        - token: []
      x-roles:
        - reviewer
        - operator
      parameters:
        - schema:
            type: string
          required: true
          name: agent
          in: path
        - schema:
            type: string
            minLength: 1
            maxLength: 256
            description: A prefix of its id, or its label. The default is the newest
          required: false
          description: A prefix of its id, or its label. The default is the newest
          name: release
          in: query
      responses:
        "200":
          description: The answer
          content:
            application/json:
              schema:
                type: object
                properties:
                  release:
                    type: string
                  as_of:
                    type: string
                    format: date-time
                    description: When the release's runs were read
                  agent:
                    type: string
                  stage:
                    type: string
                    enum:
                      - off
                      - shadow
                      - canary
                      - live
                  judged_as:
                    type: string
                    enum:
                      - shadow
                      - canary
                  result:
                    type: string
                    enum:
                      - PASS
                      - HOLD
                  criteria:
                    type: array
                    items:
                      type: object
                      properties:
                        name:
                          type: string
                        required:
                          anyOf:
                            - type: number
                            - type: boolean
                            - type: string
                        measured:
                          anyOf:
                            - type: number
                            - type: boolean
                            - type: string
                            - type: "null"
                        met:
                          type: boolean
                        note:
                          type: string
                        words:
                          type: object
                          properties:
                            measured:
                              type: string
                            required:
                              type: string
                          required:
                            - measured
                            - required
                      required:
                        - name
                        - required
                        - measured
                        - met
                        - words
                  reasons:
                    type: array
                    items:
                      type: string
                  warnings:
                    type: array
                    items:
                      type: string
                required:
                  - release
                  - as_of
                  - agent
                  - stage
                  - judged_as
                  - result
                  - criteria
                  - reasons
                  - warnings
        default:
          description: Why there is none
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Failure"
  /v1/agents/{agent}/trends:
    get:
      operationId: getTrends
      summary: A release's agreement, action rates, cost and findings, in all and run
        by run
      security:
        - token: []
      x-roles:
        - reviewer
        - operator
      parameters:
        - schema:
            type: string
          required: true
          name: agent
          in: path
        - schema:
            type: string
            minLength: 1
            maxLength: 256
            description: A prefix of its id, or its label. The default is the newest
          required: false
          description: A prefix of its id, or its label. The default is the newest
          name: release
          in: query
      responses:
        "200":
          description: The answer
          content:
            application/json:
              schema:
                type: object
                properties:
                  release:
                    type: string
                  as_of:
                    type: string
                    format: date-time
                    description: When the release's runs were read
                  required:
                    type: object
                    properties:
                      agreement:
                        type: number
                      cost_per_case:
                        type: number
                  shadow:
                    type: object
                    properties:
                      runs:
                        type: integer
                      outcomes:
                        type: object
                        properties:
                          match:
                            type: integer
                          safer:
                            type: integer
                          riskier:
                            type: integer
                          different:
                            type: integer
                          errored:
                            type: integer
                          undecided:
                            type: integer
                      agreement:
                        type: object
                        properties:
                          value:
                            type:
                              - number
                              - "null"
                          lower:
                            type:
                              - number
                              - "null"
                          confidence:
                            type: number
                          method:
                            type: string
                        required:
                          - value
                          - lower
                          - confidence
                          - method
                      cost_per_case:
                        type:
                          - number
                          - "null"
                      points:
                        type: array
                        items:
                          $ref: "#/components/schemas/Point"
                    required:
                      - runs
                      - outcomes
                      - agreement
                      - cost_per_case
                      - points
                  live:
                    type: object
                    properties:
                      runs:
                        type: integer
                      handed_back:
                        type: integer
                      findings:
                        type: object
                        properties:
                          CONFIRMED:
                            type: integer
                          provisional:
                            type: integer
                          REFUTED:
                            type: integer
                          UNCERTAIN:
                            type: integer
                        required:
                          - CONFIRMED
                          - provisional
                          - REFUTED
                          - UNCERTAIN
                      cost_per_case:
                        type:
                          - number
                          - "null"
                      points:
                        type: array
                        items:
                          $ref: "#/components/schemas/Point"
                    required:
                      - runs
                      - handed_back
                      - findings
                      - cost_per_case
                      - points
                  rates:
                    type: array
                    items:
                      type: object
                      properties:
                        tools:
                          type: array
                          items:
                            type: string
                        among:
                          type: array
                          items:
                            type: string
                        tripwire:
                          type: string
                        above:
                          type: number
                        window:
                          type: integer
                        shadow:
                          type:
                            - number
                            - "null"
                        live:
                          type:
                            - number
                            - "null"
                      required:
                        - tools
                        - among
                        - shadow
                        - live
                  totals:
                    type: array
                    items:
                      type: object
                      properties:
                        tripwire:
                          type: string
                        total:
                          type: number
                        per:
                          type: string
                        exposure:
                          type: number
                          description: Of this release's live actions in the latest period
                      required:
                        - tripwire
                        - total
                        - per
                        - exposure
                required:
                  - release
                  - as_of
                  - required
                  - shadow
                  - live
                  - rates
                  - totals
        default:
          description: Why there is none
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Failure"
  /v1/agents/{agent}/review:
    get:
      operationId: getReviewQueue
      summary: "Runs with no ruling: disagreements, riskier first, or a random sample
        of prose or of live runs"
      security:
        - token: []
      x-roles:
        - reviewer
        - operator
      parameters:
        - schema:
            type: string
          required: true
          name: agent
          in: path
        - schema:
            type: string
            minLength: 1
            maxLength: 256
            description: A prefix of its id, or its label. The default is the newest
          required: false
          description: A prefix of its id, or its label. The default is the newest
          name: release
          in: query
        - schema:
            type: string
            enum:
              - disagreements
              - live
              - prose
            default: disagreements
          required: false
          name: queue
          in: query
        - schema:
            type: integer
            minimum: 1
            maximum: 200
            default: 25
          required: false
          name: limit
          in: query
      responses:
        "200":
          description: The answer
          content:
            application/json:
              schema:
                type: object
                properties:
                  release:
                    type: string
                  as_of:
                    type: string
                    format: date-time
                    description: When the release's runs were read
                  waiting:
                    type: integer
                    description: How many wait in all
                  runs:
                    type: array
                    items:
                      type: object
                      properties:
                        id:
                          type: string
                        case:
                          type: string
                        mode:
                          type: string
                          enum:
                            - shadow
                            - live
                        outcome:
                          type: string
                          enum:
                            - match
                            - safer
                            - riskier
                            - different
                            - errored
                            - undecided
                          description: "Absent for a live run: people did not decide its case"
                        summary:
                          type: string
                          description: It reads on from "the agent"
                      required:
                        - id
                        - case
                        - mode
                        - summary
                required:
                  - release
                  - as_of
                  - waiting
                  - runs
        default:
          description: Why there is none
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Failure"
  /v1/agents/{agent}/runs/{run}:
    get:
      operationId: getRun
      summary: A run, with its turns, messages and actions, and how those differ from
        the decision
      security:
        - token: []
      x-roles:
        - reviewer
        - operator
      parameters:
        - schema:
            type: string
          required: true
          name: agent
          in: path
        - schema:
            type: string
          required: true
          name: run
          in: path
      responses:
        "200":
          description: The answer
          content:
            application/json:
              schema:
                type: object
                properties:
                  id:
                    type: string
                  case:
                    type: string
                  release:
                    type: string
                  mode:
                    type: string
                    enum:
                      - shadow
                      - live
                  status:
                    type: string
                  at:
                    type: string
                    format: date-time
                  input:
                    type: object
                  context:
                    type: object
                  error:
                    type: string
                  cost:
                    type: number
                  erased:
                    type: boolean
                  conversation:
                    type: array
                    items:
                      $ref: "#/components/schemas/Turn"
                    description: Each turn, in the order that they began
                  messages:
                    type: array
                    items:
                      $ref: "#/components/schemas/Message"
                  actions:
                    type: array
                    items:
                      $ref: "#/components/schemas/Action"
                  against:
                    type: string
                  decision:
                    type: array
                    items:
                      $ref: "#/components/schemas/Call"
                  outcome:
                    type: string
                    enum:
                      - match
                      - safer
                      - riskier
                      - different
                      - errored
                      - undecided
                  differences:
                    type: array
                    items:
                      type: object
                      properties:
                        kind:
                          type: string
                        cause:
                          type: string
                        riskier:
                          type: boolean
                        agent:
                          $ref: "#/components/schemas/Call"
                        person:
                          $ref: "#/components/schemas/Call"
                        fields:
                          type: array
                          items:
                            type: object
                            properties:
                              path:
                                type: string
                              agent: {}
                              person: {}
                            required:
                              - path
                      required:
                        - kind
                        - cause
                        - riskier
                        - fields
                  reworded:
                    type: array
                    items:
                      type: object
                      properties:
                        kind:
                          type: string
                        cause:
                          type: string
                        riskier:
                          type: boolean
                        agent:
                          $ref: "#/components/schemas/Call"
                        person:
                          $ref: "#/components/schemas/Call"
                        fields:
                          type: array
                          items:
                            type: object
                            properties:
                              path:
                                type: string
                              agent: {}
                              person: {}
                            required:
                              - path
                      required:
                        - kind
                        - cause
                        - riskier
                        - fields
                    description: Where `prose` is worded otherwise than in the decision
                  denials:
                    type: array
                    items:
                      type: object
                      properties:
                        action:
                          type: string
                        was_blocked:
                          type: boolean
                          description: If not, it is the config as it stands that would block the call
                        code:
                          type: string
                        rule:
                          type: string
                        reason:
                          type: string
                        condition:
                          type: string
                          description: The rule's expression, in the config as it stands
                        facts:
                          type: object
                      required:
                        - action
                        - was_blocked
                  review:
                    type: object
                    properties:
                      at:
                        type: string
                        format: date-time
                      by:
                        type: string
                      ruling:
                        type: string
                        enum:
                          - agent_right
                          - person_right
                          - both_fine
                      note:
                        type: string
                    required:
                      - at
                      - by
                      - ruling
                required:
                  - id
                  - case
                  - release
                  - mode
                  - status
                  - at
                  - erased
                  - conversation
                  - messages
                  - actions
                  - against
                  - differences
                  - reworded
                  - denials
        default:
          description: Why there is none
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Failure"
  /v1/agents/{agent}/runs/{run}/ruling:
    put:
      operationId: rule
      summary: Rule on a run. A later ruling replaces an earlier one
      security:
        - token: []
      x-roles:
        - reviewer
        - operator
      parameters:
        - schema:
            type: string
          required: true
          name: agent
          in: path
        - schema:
            type: string
          required: true
          name: run
          in: path
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                ruling:
                  type: string
                  enum:
                    - agent_right
                    - person_right
                    - both_fine
                note:
                  type: string
              required:
                - ruling
              additionalProperties: false
      responses:
        "200":
          description: The answer
          content:
            application/json:
              schema:
                type: object
                properties:
                  id:
                    type: string
                  case:
                    type: string
                  release:
                    type: string
                  mode:
                    type: string
                    enum:
                      - shadow
                      - live
                  status:
                    type: string
                  at:
                    type: string
                    format: date-time
                  input:
                    type: object
                  context:
                    type: object
                  error:
                    type: string
                  cost:
                    type: number
                  erased:
                    type: boolean
                  conversation:
                    type: array
                    items:
                      $ref: "#/components/schemas/Turn"
                    description: Each turn, in the order that they began
                  messages:
                    type: array
                    items:
                      $ref: "#/components/schemas/Message"
                  actions:
                    type: array
                    items:
                      $ref: "#/components/schemas/Action"
                  against:
                    type: string
                  decision:
                    type: array
                    items:
                      $ref: "#/components/schemas/Call"
                  outcome:
                    type: string
                    enum:
                      - match
                      - safer
                      - riskier
                      - different
                      - errored
                      - undecided
                  differences:
                    type: array
                    items:
                      type: object
                      properties:
                        kind:
                          type: string
                        cause:
                          type: string
                        riskier:
                          type: boolean
                        agent:
                          $ref: "#/components/schemas/Call"
                        person:
                          $ref: "#/components/schemas/Call"
                        fields:
                          type: array
                          items:
                            type: object
                            properties:
                              path:
                                type: string
                              agent: {}
                              person: {}
                            required:
                              - path
                      required:
                        - kind
                        - cause
                        - riskier
                        - fields
                  reworded:
                    type: array
                    items:
                      type: object
                      properties:
                        kind:
                          type: string
                        cause:
                          type: string
                        riskier:
                          type: boolean
                        agent:
                          $ref: "#/components/schemas/Call"
                        person:
                          $ref: "#/components/schemas/Call"
                        fields:
                          type: array
                          items:
                            type: object
                            properties:
                              path:
                                type: string
                              agent: {}
                              person: {}
                            required:
                              - path
                      required:
                        - kind
                        - cause
                        - riskier
                        - fields
                    description: Where `prose` is worded otherwise than in the decision
                  denials:
                    type: array
                    items:
                      type: object
                      properties:
                        action:
                          type: string
                        was_blocked:
                          type: boolean
                          description: If not, it is the config as it stands that would block the call
                        code:
                          type: string
                        rule:
                          type: string
                        reason:
                          type: string
                        condition:
                          type: string
                          description: The rule's expression, in the config as it stands
                        facts:
                          type: object
                      required:
                        - action
                        - was_blocked
                  review:
                    type: object
                    properties:
                      at:
                        type: string
                        format: date-time
                      by:
                        type: string
                      ruling:
                        type: string
                        enum:
                          - agent_right
                          - person_right
                          - both_fine
                      note:
                        type: string
                    required:
                      - at
                      - by
                      - ruling
                required:
                  - id
                  - case
                  - release
                  - mode
                  - status
                  - at
                  - erased
                  - conversation
                  - messages
                  - actions
                  - against
                  - differences
                  - reworded
                  - denials
        default:
          description: Why there is none
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Failure"
  /v1/agents/{agent}/inbox:
    get:
      operationId: getInbox
      summary: Approvals, hand-backs and unsettled actions, each oldest first
      security:
        - token: []
      x-roles:
        - reviewer
        - operator
      parameters:
        - schema:
            type: string
          required: true
          name: agent
          in: path
        - schema:
            type: integer
            minimum: 1
            maximum: 200
            default: 50
          required: false
          name: limit
          in: query
      responses:
        "200":
          description: The answer
          content:
            application/json:
              schema:
                type: object
                properties:
                  approvals:
                    type: array
                    items:
                      $ref: "#/components/schemas/Action"
                  hand_backs:
                    type: array
                    items:
                      $ref: "#/components/schemas/HandBack"
                  unsettled:
                    type: array
                    items:
                      $ref: "#/components/schemas/Action"
                required:
                  - approvals
                  - hand_backs
                  - unsettled
        default:
          description: Why there is none
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Failure"
  /v1/agents/{agent}/actions/{action}/approve:
    post:
      operationId: approve
      summary: Let the agent make this exact call once
      security:
        - token: []
      x-roles:
        - operator
      parameters:
        - schema:
            type: string
          required: true
          name: agent
          in: path
        - schema:
            type: string
          required: true
          name: action
          in: path
      requestBody:
        required: false
        content:
          application/json:
            schema:
              type: object
              properties:
                note:
                  type: string
              additionalProperties: false
      responses:
        "200":
          description: The answer
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Action"
        default:
          description: Why there is none
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Failure"
  /v1/agents/{agent}/actions/{action}/reject:
    post:
      operationId: reject
      summary: Refuse a pending call, or take back an approval that is not yet used
      security:
        - token: []
      x-roles:
        - operator
      parameters:
        - schema:
            type: string
          required: true
          name: agent
          in: path
        - schema:
            type: string
          required: true
          name: action
          in: path
      requestBody:
        required: false
        content:
          application/json:
            schema:
              type: object
              properties:
                note:
                  type: string
              additionalProperties: false
      responses:
        "200":
          description: The answer
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Action"
        default:
          description: Why there is none
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Failure"
  /v1/agents/{agent}/runs/{run}/acknowledge:
    post:
      operationId: acknowledge
      summary: Take a handed-back case off the queue
      security:
        - token: []
      x-roles:
        - operator
      parameters:
        - schema:
            type: string
          required: true
          name: agent
          in: path
        - schema:
            type: string
          required: true
          name: run
          in: path
      requestBody:
        required: false
        content:
          application/json:
            schema:
              type: object
              properties:
                note:
                  type: string
              additionalProperties: false
      responses:
        "200":
          description: The answer
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/HandBack"
        default:
          description: Why there is none
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Failure"
  /v1/agents/{agent}/actions/{action}/resolve:
    post:
      operationId: resolve
      summary: Say how an unknown action ended
      security:
        - token: []
      x-roles:
        - operator
      parameters:
        - schema:
            type: string
          required: true
          name: agent
          in: path
        - schema:
            type: string
          required: true
          name: action
          in: path
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                state:
                  type: string
                  enum:
                    - succeeded
                    - failed
                force:
                  type: boolean
                  description: Also before its lease has run out
                note:
                  type: string
              required:
                - state
              additionalProperties: false
      responses:
        "200":
          description: The answer
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Action"
        default:
          description: Why there is none
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Failure"
  /v1/agents/{agent}/actions:
    get:
      operationId: searchActions
      summary: Find actions, newest first
      security:
        - token: []
      x-roles:
        - reviewer
        - operator
      parameters:
        - schema:
            type: string
          required: true
          name: agent
          in: path
        - schema:
            type: string
            minLength: 1
            maxLength: 256
          required: false
          name: case
          in: query
        - schema:
            type: string
            minLength: 1
            maxLength: 256
          required: false
          name: tool
          in: query
        - schema:
            type: string
            enum:
              - allowed
              - simulated
              - blocked
              - pending
          required: false
          name: verdict
          in: query
        - schema:
            type: string
            minLength: 1
            maxLength: 256
            description: A prefix of its id, or its label. The default is every release
          required: false
          description: A prefix of its id, or its label. The default is every release
          name: release
          in: query
        - schema:
            type: string
            format: date-time
          required: false
          name: since
          in: query
        - schema:
            type: string
            pattern: ^(-?\d{1,15})_([0-9a-z]+)_(\d{1,6})$
          required: false
          name: before
          in: query
        - schema:
            type: integer
            minimum: 1
            maximum: 200
            default: 50
          required: false
          name: limit
          in: query
      responses:
        "200":
          description: The answer
          content:
            application/json:
              schema:
                type: object
                properties:
                  actions:
                    type: array
                    items:
                      $ref: "#/components/schemas/Action"
                  next:
                    type: string
                    description: Pass it as `before` for the next page
                required:
                  - actions
        default:
          description: Why there is none
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Failure"
  /v1/agents/{agent}/actions.csv:
    get:
      operationId: exportActions
      summary: Every action that a search finds, as CSV
      security:
        - token: []
      x-roles:
        - reviewer
        - operator
      parameters:
        - schema:
            type: string
          required: true
          name: agent
          in: path
        - schema:
            type: string
            minLength: 1
            maxLength: 256
          required: false
          name: case
          in: query
        - schema:
            type: string
            minLength: 1
            maxLength: 256
          required: false
          name: tool
          in: query
        - schema:
            type: string
            enum:
              - allowed
              - simulated
              - blocked
              - pending
          required: false
          name: verdict
          in: query
        - schema:
            type: string
            minLength: 1
            maxLength: 256
            description: A prefix of its id, or its label. The default is every release
          required: false
          description: A prefix of its id, or its label. The default is every release
          name: release
          in: query
        - schema:
            type: string
            format: date-time
          required: false
          name: since
          in: query
      responses:
        "200":
          description: The answer
          content:
            text/csv:
              schema:
                type: string
        default:
          description: Why there is none
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Failure"
  /v1/agents/{agent}/actions/{action}:
    get:
      operationId: getAction
      summary: One action. An agent polls this to learn that an approval was answered
      security:
        - token: []
      x-roles:
        - agent
        - reviewer
        - operator
      parameters:
        - schema:
            type: string
          required: true
          name: agent
          in: path
        - schema:
            type: string
          required: true
          name: action
          in: path
      responses:
        "200":
          description: The answer
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Action"
        default:
          description: Why there is none
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Failure"
components:
  securitySchemes:
    token:
      type: http
      scheme: bearer
  schemas:
    Failure:
      type: object
      properties:
        error:
          type: object
          properties:
            code:
              type: string
            message:
              type: string
            action:
              type: string
          required:
            - code
            - message
      required:
        - error
    Action:
      type: object
      properties:
        id:
          type: string
        at:
          type: string
          format: date-time
        case:
          type: string
        run:
          type: string
        release:
          type: string
        mode:
          type: string
          enum:
            - shadow
            - live
        turn:
          type: string
          description: Empty where the caller named none
        summary:
          type: string
          description: The call in a sentence, by its tool's `summary`
        tool:
          type: string
        effect:
          type: string
          enum:
            - read
            - write
            - handoff
            - contact
        args: {}
        facts:
          type: object
          description: Values from outside the arguments that it was judged on
        verdict:
          type: string
          enum:
            - allowed
            - simulated
            - blocked
            - pending
        code:
          type: string
        rule:
          type: string
        reason:
          type: string
        audits:
          type: array
          items:
            type: string
        exposure:
          type: number
        needs_approval:
          type: boolean
        diverged:
          type: boolean
        origin:
          type: string
          enum:
            - overruled
            - edited
            - redelivered
        state:
          type: string
          enum:
            - running
            - succeeded
            - failed
            - unknown
        result: {}
        error:
          type: string
        approval:
          type: object
          properties:
            status:
              type: string
            expires_at:
              type: string
              format: date-time
            by:
              type: string
          required:
            - status
            - expires_at
        approved_by:
          type: string
        resolved_by:
          type: string
        undo:
          type: string
          enum:
            - running
            - succeeded
            - failed
            - unknown
      required:
        - id
        - at
        - case
        - run
        - release
        - mode
        - turn
        - tool
        - effect
        - verdict
        - audits
    Status:
      type: object
      properties:
        agent:
          type: string
        ledger:
          type: string
        release:
          type: string
          description: Absent until the agent has a run
        stage:
          type: string
          enum:
            - off
            - shadow
            - canary
            - live
        percent:
          type: number
          description: The share of new cases that this release is signed for
        sign_off:
          $ref: "#/components/schemas/SignOff"
        lapse:
          type: string
          description: Why this release's sign-off has ceased to hold
        also_signed:
          type: array
          items:
            $ref: "#/components/schemas/SignOff"
          description: Other releases that hold a sign-off
        owners:
          type: array
          items:
            type: object
            properties:
              name:
                type: string
              key:
                type: string
                description: The start of the SHA-256 of the public key's SPKI bytes
            required:
              - name
              - key
        locks:
          type: array
          items:
            type: object
            properties:
              tool:
                type: string
              effect:
                type: string
                enum:
                  - read
                  - write
                  - handoff
                  - contact
              live_tools:
                type: boolean
              signed:
                type: boolean
            required:
              - tool
              - effect
              - live_tools
              - signed
          description: The two locks, for each tool that acts
        withheld:
          type: array
          items:
            type: string
        limits:
          type: array
          items:
            type: object
            properties:
              name:
                type: string
              tools:
                type: array
                items:
                  type: string
              by:
                type: string
              total:
                type: number
              count:
                type: number
              per:
                type: string
              when_over:
                type: string
                enum:
                  - deny
                  - approve
                description: The config's `then`
            required:
              - name
              - tools
              - per
              - when_over
        killed:
          $ref: "#/components/schemas/Kill"
        kills:
          type: array
          items:
            $ref: "#/components/schemas/Kill"
          description: The latest kills and trips, newest first
        waiting:
          type: object
          properties:
            approvals:
              type: integer
            hand_backs:
              type: integer
            unsettled:
              type: integer
              description: Actions that are still running, or are `unknown`
          required:
            - approvals
            - hand_backs
            - unsettled
        ramp:
          type: array
          items:
            type: number
        tools:
          type: array
          items:
            type: string
      required:
        - agent
        - ledger
        - stage
        - percent
        - also_signed
        - owners
        - locks
        - withheld
        - limits
        - kills
        - waiting
        - ramp
        - tools
    SignOff:
      type: object
      properties:
        release:
          type: string
        percent:
          type: number
        tools:
          type: array
          items:
            type: string
        unattended:
          type: array
          items:
            type: string
          description: "`contact` tools that may write to a case's `reply_to` without
            approval"
        owner:
          type: string
        at:
          type: string
          format: date-time
        expires_at:
          type: string
          format: date-time
      required:
        - release
        - percent
        - tools
        - owner
        - at
    Kill:
      type: object
      properties:
        at:
          type: string
          format: date-time
        by:
          type: string
        reason:
          type: string
        tripwire:
          type: string
      required:
        - at
        - by
    Point:
      type: object
      properties:
        from:
          type: string
          format: date-time
        to:
          type: string
          format: date-time
        runs:
          type: integer
        agreement:
          type:
            - number
            - "null"
        cost_per_case:
          type:
            - number
            - "null"
        rates:
          type: array
          items:
            type:
              - number
              - "null"
          description: One for each of the trends' `rates`, in order
        findings:
          type: object
          properties:
            CONFIRMED:
              type: integer
            provisional:
              type: integer
            REFUTED:
              type: integer
            UNCERTAIN:
              type: integer
          required:
            - CONFIRMED
            - provisional
            - REFUTED
            - UNCERTAIN
      required:
        - from
        - to
        - runs
        - agreement
        - cost_per_case
        - rates
        - findings
    Turn:
      type: object
      properties:
        name:
          type: string
        input:
          type: object
        context:
          type: object
        start:
          type: object
          properties:
            actions:
              type: integer
            messages:
              type: integer
          required:
            - actions
            - messages
          description: How many of each came before it
      required:
        - name
        - start
    Message:
      type: object
      properties:
        role:
          type: string
          enum:
            - user
            - assistant
            - system
        content:
          type: string
        turn:
          type: string
        after:
          type: integer
          description: How many of the run's actions came before it
      required:
        - role
        - content
        - turn
        - after
    Call:
      type: object
      properties:
        tool:
          type: string
        args:
          type: object
        facts:
          type: object
      required:
        - tool
        - args
    HandBack:
      type: object
      properties:
        id:
          type: string
          description: The run's id
        case:
          type: string
        release:
          type: string
        at:
          type: string
          format: date-time
        cause:
          type: string
        error:
          type: string
        blocked:
          $ref: "#/components/schemas/Action"
        actions:
          type: array
          items:
            $ref: "#/components/schemas/Action"
          description: What the agent did, or may have done. Whoever takes the case must
            not redo it
        acknowledged_by:
          type: string
      required:
        - id
        - case
        - release
        - at
        - cause
        - actions
  parameters: {}
