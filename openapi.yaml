openapi: 3.0.3
info:
  title: Footfall
  version: "1"
  license: { name: Apache-2.0 }
  description: |
    Footfall has two listeners. The public one takes events and serves the tracker; nothing can
    be read through it. The admin one needs a bearer token. An operation is on the admin listener
    unless `x-listeners` says otherwise, and `x-scope` is the scope that its token needs.

    Every error is `application/problem+json` with a stable `code`. An empty query parameter
    counts as absent.
servers:
  - { url: "http://127.0.0.1:8081", description: The admin listener }
security:
  - token: []
tags:
  - name: Sending
  - name: Other SDKs
  - name: Reading
  - name: Groups
  - name: Topics
  - name: Tokens
  - name: Console
  - name: Operating

paths:
  /v1/events:
    servers: &both
      - { url: "http://127.0.0.1:8080", description: The public listener }
      - { url: "http://127.0.0.1:8081", description: The admin listener }
    post:
      operationId: sendEvents
      tags: [Sending]
      summary: Send events
      description: |
        The body is one event, an array, `{"events": [...], "sent_at": ...}`, or one event a line,
        under any `Content-Type`, and may have a `Content-Encoding` of `gzip` or `zstd`. The limits are
        8 MiB after decompression and 10,000 events a request, 64 KiB an event and 32 levels of nesting.
        The reply comes once the events are durable. A bad event goes to `_rejected` and costs no other.

        The public listener needs no token. With one, the sender is a back end: its own address and
        user agent are not used, and it meets no rate limit.
      x-listeners: [public, admin]
      x-scope: write
      security: [{}, { token: [] }]
      parameters:
        - { name: backfill, in: query, description: Ignore `sent_at`., schema: { type: boolean } }
      requestBody:
        required: true
        content:
          application/json:
            schema:
              anyOf:
                - $ref: "#/components/schemas/Event"
                - { type: array, maxItems: 10000, items: { $ref: "#/components/schemas/Event" } }
                - type: object
                  required: [events]
                  properties:
                    events: { type: array, maxItems: 10000, items: { $ref: "#/components/schemas/Event" } }
                    sent_at: { $ref: "#/components/schemas/Time" }
            example: { type: page_view, url: "https://shop.example/" }
          text/plain:
            schema: { type: string }
      responses:
        "200": { $ref: "#/components/responses/SendResult" }
        "400": { $ref: "#/components/responses/Invalid" }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "408": { $ref: "#/components/responses/BadBody" }
        "413": { $ref: "#/components/responses/BadBody" }
        "415": { $ref: "#/components/responses/BadBody" }
        "422": { $ref: "#/components/responses/SendResult" }
        "429": { $ref: "#/components/responses/Later" }
        "503": { $ref: "#/components/responses/Later" }
    options:
      operationId: preflight
      tags: [Sending]
      summary: Answer a browser's CORS preflight
      x-listeners: [public]
      security: []
      responses:
        "204": { description: Any origin may post. }
        "405": { $ref: "#/components/responses/PublicOnly" }

  /v1/pixel.gif:
    servers: *both
    get:
      operationId: sendPixel
      tags: [Sending]
      summary: Send one event as a query
      description: Takes every field of an event as a parameter.
      x-listeners: [public, admin]
      x-scope: write
      security: [{}, { token: [] }]
      parameters:
        - { name: type, in: query, required: true, schema: { type: string }, example: email_open }
        - { name: id, in: query, schema: { type: string } }
        - { name: user_id, in: query, schema: { type: string } }
        - { name: url, in: query, schema: { type: string } }
      responses:
        "200":
          description: The event is durable.
          content: { image/gif: {} }
        "400": { $ref: "#/components/responses/Invalid" }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "422": { $ref: "#/components/responses/SendResult" }
        "429": { $ref: "#/components/responses/Later" }
        "503": { $ref: "#/components/responses/Later" }

  /footfall.js:
    servers: &public
      - { url: "http://127.0.0.1:8080", description: The public listener }
    get: &tracker
      tags: [Sending]
      summary: Get the tracker, for a script tag (.js) or as an ES module (.mjs)
      x-listeners: [public]
      security: []
      responses:
        "200":
          description: The script, gzipped if the client accepts that.
          headers: { ETag: { required: true, schema: { type: string } } }
          content: { text/javascript: {} }
        "304": { description: "`If-None-Match` names the current script." }
        "404": { $ref: "#/components/responses/PublicOnly" }
    head: *tracker
  /footfall.mjs:
    servers: *public
    get: *tracker
    head: *tracker

  /v1/track: &segmentCall
    servers: *public
    post:
      tags: [Other SDKs]
      summary: Send one message of Segment or RudderStack
      description: |
        The write key is the user of Basic authentication, the parameter `writeKey`, or `writeKey` in the
        body. A key that is a write token makes the sender a back end; any other names the site.
        See docs/from-segment.md and docs/from-rudderstack.md.
      x-listeners: [public]
      security: [{}, { token: [] }]
      requestBody: &sdkBody
        required: true
        content: { application/json: { schema: { type: object } }, text/plain: { schema: { type: string } } }
      responses:
        "200": { $ref: "#/components/responses/SendResult" }
        <<: &sdkRefusals
          "400": { $ref: "#/components/responses/Invalid" }
          "401": { $ref: "#/components/responses/Unauthorized" }
          "403": { $ref: "#/components/responses/Forbidden" }
          "429": { $ref: "#/components/responses/Later" }
          "503": { $ref: "#/components/responses/Later" }
    options: &sdkPreflight
      tags: [Other SDKs]
      summary: Answer a browser's CORS preflight
      x-listeners: [public]
      security: []
      responses:
        "204": { description: Any origin may call. }
  /v1/identify: *segmentCall
  /v1/page: *segmentCall
  /v1/screen: *segmentCall
  /v1/group: *segmentCall
  /v1/alias: *segmentCall
  /v1/t: *segmentCall
  /v1/i: *segmentCall
  /v1/p: *segmentCall
  /v1/s: *segmentCall
  /v1/g: *segmentCall
  /v1/a: *segmentCall
  /v1/batch: &segmentBatch
    servers: *public
    post:
      tags: [Other SDKs]
      summary: Send a batch of Segment or RudderStack
      x-listeners: [public]
      security: [{}, { token: [] }]
      requestBody: *sdkBody
      responses:
        "200": { $ref: "#/components/responses/SendResult" }
        <<: *sdkRefusals
    options: *sdkPreflight
  /v1/b: *segmentBatch
  /v1/import: *segmentBatch
  /v1/import/: *segmentBatch
  /beacon/v1/batch: *segmentBatch
  /v1/m:
    servers: *public
    post:
      tags: [Other SDKs]
      summary: Discard the metrics of Segment's browser SDK
      x-listeners: [public]
      security: [{}, { token: [] }]
      responses:
        "204": { description: Nothing is stored. }
        <<: *sdkRefusals
    options: *sdkPreflight
  /v1/projects/{key}/settings:
    servers: *public
    parameters:
      - { name: key, in: path, required: true, schema: { type: string }, example: shop.example }
    get:
      tags: [Other SDKs]
      summary: Get the settings that point Segment's SDKs here
      x-listeners: [public]
      security: [{}, { token: [] }]
      responses:
        "200": { description: The settings., content: { application/json: { schema: { type: object } } } }
        <<: *sdkRefusals
    options: *sdkPreflight
  /sourceConfig: &rudderSettings
    servers: *public
    get:
      tags: [Other SDKs]
      summary: Get the settings of RudderStack's SDKs
      x-listeners: [public]
      security: [{}, { token: [] }]
      responses:
        "200": { description: The settings., content: { application/json: { schema: { type: object } } } }
        <<: *sdkRefusals
    options: *sdkPreflight
  /sourceConfig/: *rudderSettings
  /com.snowplowanalytics.snowplow/tp2:
    servers: *public
    post:
      tags: [Other SDKs]
      summary: Send a batch of Snowplow's events
      x-listeners: [public]
      security: [{}, { token: [] }]
      requestBody: *sdkBody
      responses:
        "200": { $ref: "#/components/responses/SendResult" }
        <<: *sdkRefusals
    options: *sdkPreflight
  /i:
    servers: *public
    get:
      tags: [Other SDKs]
      summary: Send one of Snowplow's events as a query
      x-listeners: [public]
      security: [{}, { token: [] }]
      responses:
        "200": { description: The event or its rejection is durable., content: { image/gif: {} } }
        <<: *sdkRefusals
    options: *sdkPreflight

  /v1/topics:
    get:
      operationId: listTopics
      tags: [Topics]
      summary: List the topics that the token may read
      x-scope: read
      parameters:
        - $ref: "#/components/parameters/topics"
        - name: version
          in: query
          description: The `version` of an earlier reply. With `wait`, the call returns once the list differs from it.
          schema: { type: string }
        - $ref: "#/components/parameters/wait"
      responses:
        "200":
          description: The topics, by name.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [log, version, topics]
                properties:
                  log: { type: string, description: Tells this log from every other. }
                  version: { type: string }
                  topics: { type: array, items: { $ref: "#/components/schemas/Topic" } }
        "204": { description: The list is still at `version`. }
        "400": { $ref: "#/components/responses/Invalid" }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "503": { $ref: "#/components/responses/Later" }
    post:
      operationId: createTopic
      tags: [Topics]
      summary: Create a topic ahead of its first event
      x-scope: admin
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [name]
              properties:
                name: { type: string, pattern: "^[a-z0-9][a-z0-9_]{0,59}$" }
                <<: &settings
                  partitions: { type: integer, minimum: 0, maximum: 256, description: Can only grow. }
                  compression: { type: string, enum: [zstd, lz4, snappy, gzip, none, ""] }
                  retention: { $ref: "#/components/schemas/Age" }
                  retention_bytes: { $ref: "#/components/schemas/Size" }
                  segment_bytes: { $ref: "#/components/schemas/Size" }
                  segment_age: { $ref: "#/components/schemas/Age" }
            example: { name: order_completed, partitions: 8, retention: 90d }
      responses:
        "201": { $ref: "#/components/responses/Topic" }
        "400": { $ref: "#/components/responses/Invalid" }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "409": { $ref: "#/components/responses/Conflict" }
        "503": { $ref: "#/components/responses/Later" }

  /v1/topics/{topic}:
    parameters:
      - $ref: "#/components/parameters/topic"
    get:
      operationId: describeTopic
      tags: [Topics]
      summary: Describe a topic
      x-scope: read
      responses: &topicReplies
        "200": { $ref: "#/components/responses/Topic" }
        "400": { $ref: "#/components/responses/Invalid" }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "503": { $ref: "#/components/responses/Later" }
    patch:
      operationId: configureTopic
      tags: [Topics]
      summary: Change a topic's settings, or add partitions
      description: Settings that are left out stay. `"0"`, or `""` for `compression`, goes back to the server's default.
      x-scope: admin
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/TopicConfig" }
            example: { compression: lz4, retention_bytes: 50GiB }
      responses: *topicReplies
    delete:
      operationId: deleteTopic
      tags: [Topics]
      summary: Delete a topic and its events
      x-scope: admin
      responses: &doneReplies
        "204": { description: Done and durable. }
        "400": { $ref: "#/components/responses/Invalid" }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
        "503": { $ref: "#/components/responses/Later" }

  /v1/topics/{topic}/events:
    get:
      operationId: readTopic
      tags: [Reading]
      summary: Read every partition of a topic
      description: Events are in offset order within a partition. The topic need not exist yet.
      x-scope: read
      parameters:
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/wait"
        - $ref: "#/components/parameters/limit"
      responses:
        "200":
          description: &eventsReply |
            One event a line. Where `Accept-Encoding` names the stored codec, the body may be one stored
            frame. Where `Accept` names `application/vnd.footfall.frames`, it may be many.
          headers:
            Footfall-Cursor: { $ref: "#/components/headers/Cursor" }
            Footfall-Count: { $ref: "#/components/headers/Count" }
            Footfall-Codec: { $ref: "#/components/headers/Codec" }
          content: &events
            application/x-ndjson: {}
            application/vnd.footfall.frames: {}
        "204":
          description: No event came in time.
          headers:
            Footfall-Cursor: { $ref: "#/components/headers/Cursor" }
        <<: &readErrors
          "400": { $ref: "#/components/responses/Invalid" }
          "401": { $ref: "#/components/responses/Unauthorized" }
          "403": { $ref: "#/components/responses/Forbidden" }
          "404": { $ref: "#/components/responses/NotFound" }
          "409": { $ref: "#/components/responses/Conflict" }
          "410": { $ref: "#/components/responses/Gone" }
          "503": { $ref: "#/components/responses/Later" }

  /v1/topics/{topic}/stream:
    get:
      operationId: streamTopic
      tags: [Reading]
      summary: Follow a topic as server-sent events
      description: |
        Each message has one event as its `data`, and the cursor that follows it as its `id`. An error
        after the start comes as a last message of the type `problem`.
      x-scope: read
      parameters:
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/from"
        - { name: Last-Event-ID, in: header, description: Takes the place of `from`., schema: { type: string } }
      responses:
        "200":
          description: A stream without end.
          content: { text/event-stream: {} }
        <<: *readErrors

  /v1/topics/{topic}/partitions/{partition}/events:
    get:
      operationId: readPartition
      tags: [Reading]
      summary: Read one partition
      description: The topic need not exist yet.
      x-scope: read
      parameters:
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/partition"
        - { name: offset, in: query, description: By default the earliest kept., schema: { $ref: "#/components/schemas/Offset" } }
        - name: epoch
          in: query
          description: The `Footfall-Next-Epoch` that came with this offset. With it, an offset that a restore or a re-created topic has reused is 409.
          schema: { $ref: "#/components/schemas/Epoch" }
        - { name: until, in: query, description: Stop before this offset., schema: { type: integer, format: int64, minimum: 1 } }
        - $ref: "#/components/parameters/wait"
        - $ref: "#/components/parameters/limit"
      responses:
        "200":
          description: *eventsReply
          headers:
            Footfall-Next-Offset: { $ref: "#/components/headers/NextOffset" }
            Footfall-Next-Epoch: { $ref: "#/components/headers/NextEpoch" }
            Footfall-Count: { $ref: "#/components/headers/Count" }
            Footfall-Codec: { $ref: "#/components/headers/Codec" }
          content: *events
        "204":
          description: No event came in time.
          headers:
            Footfall-Next-Offset: { $ref: "#/components/headers/NextOffset" }
            Footfall-Next-Epoch: { $ref: "#/components/headers/NextEpoch" }
        <<: *readErrors

  /v1/topics/{topic}/partitions/{partition}/position:
    get:
      operationId: seekPartition
      tags: [Reading]
      summary: Find the offset of a time
      x-scope: read
      parameters:
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/partition"
        - { name: at, in: query, description: "`earliest` (the default), `latest`, or a time of receipt.", schema: { type: string }, example: "2026-11-27T09:00:00Z" }
      responses:
        "200":
          description: The first event received at or after the time, else the end.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [epoch, offset]
                properties:
                  epoch: { $ref: "#/components/schemas/Epoch" }
                  offset: { $ref: "#/components/schemas/Offset" }
        <<: *readErrors

  /v1/groups:
    get:
      operationId: listGroups
      tags: [Groups]
      summary: List groups with their lag
      description: A token that is confined to some topics sees only those.
      x-scope: read
      parameters:
        - name: brief
          in: query
          description: Lists only the partitions that have a `problem`. A group's lag still covers all.
          schema: { type: boolean, default: false }
      responses:
        "200":
          description: The groups, by name.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [groups]
                properties:
                  groups: { type: array, items: { $ref: "#/components/schemas/Group" } }
        "400": { $ref: "#/components/responses/Invalid" }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "503": { $ref: "#/components/responses/Later" }

  /v1/groups/{group}:
    parameters:
      - $ref: "#/components/parameters/group"
    get:
      operationId: describeGroup
      tags: [Groups]
      summary: Describe a group
      x-scope: read
      responses:
        <<: *topicReplies
        "200":
          description: The group.
          content: { application/json: { schema: { $ref: "#/components/schemas/Group" } } }
    delete:
      operationId: deleteGroup
      tags: [Groups]
      summary: Forget a group
      x-scope: admin
      responses: *doneReplies

  /v1/groups/{group}/poll:
    post:
      operationId: pollGroup
      tags: [Groups]
      summary: Lease one range of one partition
      description: |
        A first poll creates the group. Without `topics` it reads every activity topic that the token may.
        A range that is not acked in time is delivered again, identically, whatever `limit` then says.
      x-scope: read
      parameters:
        - $ref: "#/components/parameters/group"
        - $ref: "#/components/parameters/topics"
        - $ref: "#/components/parameters/wait"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/lease"
        - { name: from, in: query, description: "Where to start topics that are new to the group: `earliest` (the default), `latest` or a time.", schema: { type: string } }
        - { name: worker, in: query, description: A name of one caller's own. It gets back a lease whose reply it lost., schema: { type: string, maxLength: 128 } }
        - { name: ack, in: query, description: A receipt to commit first. A 200 or 204 says that it is., schema: { type: string } }
      responses:
        "200":
          description: The leased events, one a line.
          headers:
            Footfall-Receipt: { required: true, description: "Names the lease to `ack`, `extend` and `release`.", schema: { type: string } }
            Footfall-Range: { required: true, description: "`topic/partition/first-last/epoch`, the same on each delivery.", schema: { type: string } }
            Footfall-Deliveries: { required: true, description: 1 the first time that the range goes out., schema: { type: integer, minimum: 1 } }
            Footfall-Lease-Expires: { required: true, schema: { type: string, format: date-time } }
            Footfall-Count: { $ref: "#/components/headers/Count" }
          content: { application/x-ndjson: {} }
        "204": { description: No range came free in time. }
        <<: *readErrors

  /v1/groups/{group}/ack:
    post:
      operationId: ackLease
      tags: [Groups]
      summary: Commit a leased range
      description: May be repeated. It is 409 once the range has gone to someone else.
      x-scope: read
      parameters:
        - $ref: "#/components/parameters/group"
        - $ref: "#/components/parameters/receipt"
      responses: &leaseReplies
        <<: *doneReplies
        "409": { $ref: "#/components/responses/Conflict" }

  /v1/groups/{group}/extend:
    post:
      operationId: extendLease
      tags: [Groups]
      summary: Make a lease last for `lease` from now, or for as long as before
      x-scope: read
      parameters:
        - $ref: "#/components/parameters/group"
        - $ref: "#/components/parameters/receipt"
        - $ref: "#/components/parameters/lease"
      responses: *leaseReplies

  /v1/groups/{group}/release:
    post:
      operationId: releaseLease
      tags: [Groups]
      summary: End a lease, so that its range is delivered again at once
      x-scope: read
      parameters:
        - $ref: "#/components/parameters/group"
        - $ref: "#/components/parameters/receipt"
      responses: *leaseReplies

  /v1/groups/{group}/seek:
    post:
      operationId: seekGroup
      tags: [Groups]
      summary: Move a group
      description: |
        Give either `to` or `offset`. Without `topics` it moves every topic that the group reads and the token may.
        Receipts of the partitions that it moves become stale.
      x-scope: read
      parameters:
        - $ref: "#/components/parameters/group"
        - $ref: "#/components/parameters/topics"
        - { name: to, in: query, description: "`earliest`, `latest` or a time of receipt.", schema: { type: string }, example: earliest }
        - { name: offset, in: query, description: Needs one topic and one partition., schema: { $ref: "#/components/schemas/Offset" } }
        - { name: partition, in: query, description: Needs one topic. By default all of its partitions move., schema: { type: integer, minimum: 0, maximum: 255 } }
      responses: *leaseReplies

  /v1/tokens:
    get:
      operationId: listTokens
      tags: [Tokens]
      summary: List tokens, without their secrets
      x-scope: admin
      responses:
        "200":
          description: The tokens, by name.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [tokens]
                properties:
                  tokens:
                    type: array
                    items:
                      type: object
                      additionalProperties: false
                      required: [name, scopes, created_at]
                      properties:
                        <<: &tokenSpec
                          name: { $ref: "#/components/schemas/TokenName" }
                          scopes: { type: array, minItems: 1, items: { type: string, enum: [write, read, admin] } }
                          topics: { type: array, description: Confines the read scope., items: { $ref: "#/components/schemas/TopicName" } }
                        created_at: { type: string, format: date-time }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "403": { $ref: "#/components/responses/Forbidden" }
    post:
      operationId: createToken
      tags: [Tokens]
      summary: Make a token
      x-scope: admin
      requestBody:
        required: true
        content:
          application/json:
            schema: { type: object, additionalProperties: false, required: [name, scopes], properties: *tokenSpec }
            example: { name: loader, scopes: [read], topics: [order_completed] }
      responses:
        "201":
          description: The token. Its secret is shown only this once.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [name, scopes, created_at, token]
                properties:
                  <<: *tokenSpec
                  created_at: { type: string, format: date-time }
                  token: { type: string, pattern: "^ffk_" }
        "400": { $ref: "#/components/responses/Invalid" }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "409": { $ref: "#/components/responses/Conflict" }
        "503": { $ref: "#/components/responses/Later" }

  /v1/tokens/{name}:
    delete:
      operationId: revokeToken
      tags: [Tokens]
      summary: Revoke a token, and end its open long-polls and streams
      x-scope: admin
      parameters:
        - { name: name, in: path, required: true, schema: { $ref: "#/components/schemas/TokenName" } }
      responses: *doneReplies

  /:
    get: &console
      tags: [Console]
      summary: Get the console's page, or a file that it loads
      security: []
      responses:
        "200": { description: The file., content: { "*/*": {} } }
        "304": { description: "`If-None-Match` names the current file." }
  /console.js: { get: *console }
  /console.css: { get: *console }
  /console.svg: { get: *console }
  /console.woff2: { get: *console }

  /v1/stats:
    get:
      operationId: getStats
      tags: [Console]
      summary: Get the figures of a period
      description: By event time, without bots. Needs a token that may read every topic. docs/console.md defines each figure.
      x-scope: read
      parameters:
        - { name: period, in: query, description: "`30m`, `day` (the default), `week` or `month`.", schema: { type: string } }
        - { name: end, in: query, description: "A time, a date or a Unix time, rounded up to the period's step. By default now.", schema: { type: string } }
        - { name: limit, in: query, description: The most rows of each top list., schema: { type: integer, minimum: 1, maximum: 100, default: 10 } }
      responses:
        "200":
          description: The figures.
          content: { application/json: { schema: { $ref: "#/components/schemas/Stats" } } }
        "400": { $ref: "#/components/responses/Invalid" }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/AnalyticsOff" }

  /v1/stats/rebuild:
    post:
      operationId: rebuildStats
      tags: [Console]
      summary: Drop this gateway's figures and count the log again
      description: Figures of events that retention has deleted are lost.
      x-scope: admin
      responses:
        "204": { description: "The rebuild has begun, and `progress.caught_up` is false until it is done." }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/AnalyticsOff" }

  /v1/live:
    get:
      operationId: watchLive
      tags: [Console]
      summary: Watch the newest events of many topics
      description: |
        For people, not loaders: a busy log is sampled. The reply starts with recent events, and with
        `wait` streams new ones for that long. Needs a token that may read every topic.
      x-scope: read
      parameters:
        - $ref: "#/components/parameters/topics"
        - $ref: "#/components/parameters/wait"
        - { name: search, in: query, description: "Words that the stored line must all hold, in any letter case.", schema: { type: string, maxLength: 200 } }
      responses:
        "200": { description: "Events of the topics, by default of every activity topic.", content: { application/x-ndjson: {} } }
        "400": { $ref: "#/components/responses/Invalid" }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "503": { $ref: "#/components/responses/Later" }

  /v1/status:
    get:
      operationId: getStatus
      tags: [Console]
      summary: Show the state of the server, its disk and its tier
      description: Needs a token that may read every topic.
      x-scope: read
      responses:
        "200":
          description: The state.
          content: { application/json: { schema: { $ref: "#/components/schemas/Status" } } }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "403": { $ref: "#/components/responses/Forbidden" }

  /v1/exports:
    get:
      operationId: listExports
      tags: [Operating]
      summary: Show the state of the exports that the server runs
      description: Needs a token that may read every topic.
      x-scope: read
      responses:
        "200":
          description: One entry an export.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [exports]
                properties:
                  exports: { type: array, items: { $ref: "#/components/schemas/Export" } }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "403": { $ref: "#/components/responses/Forbidden" }

  /v1/backup:
    get:
      operationId: getBackup
      tags: [Operating]
      summary: Download a consistent copy of the built-in log
      description: Unpack it into an empty data folder to restore. On Kafka the answer is 409.
      x-scope: admin
      responses:
        "200":
          description: A tar archive. If it cannot be finished, the connection is cut.
          content: { application/x-tar: {} }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "409": { $ref: "#/components/responses/Conflict" }
        "503": { $ref: "#/components/responses/Later" }

  /metrics:
    get:
      operationId: getMetrics
      tags: [Operating]
      summary: Get Prometheus metrics
      description: Needs a token that may read every topic.
      x-scope: read
      responses:
        "200":
          description: Footfall's own names start with `footfall_`.
          content: { text/plain: {} }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "403": { $ref: "#/components/responses/Forbidden" }

  /healthz:
    servers: *both
    get: &health
      tags: [Operating]
      summary: Check that the process answers
      x-listeners: [public, admin]
      security: []
      responses:
        "200": { $ref: "#/components/responses/Ok" }
    head: *health

  /readyz:
    servers: *both
    get: &ready
      tags: [Operating]
      summary: Check that events would be taken
      x-listeners: [public, admin]
      security: []
      responses:
        "200": { $ref: "#/components/responses/Ok" }
        "503": { $ref: "#/components/responses/Later" }
    head: *ready

  /openapi.yaml:
    get:
      operationId: getOpenAPI
      tags: [Operating]
      summary: Get this file
      security: []
      responses:
        "200":
          description: This file.
          content: { application/yaml: {} }
        "304": { description: "`If-None-Match` names the current file." }

components:
  securitySchemes:
    token: { type: http, scheme: bearer }

  parameters:
    topic: { name: topic, in: path, required: true, schema: { $ref: "#/components/schemas/TopicName" }, example: page_view }
    partition: { name: partition, in: path, required: true, schema: { type: integer, minimum: 0, maximum: 255 }, example: 0 }
    group: { name: group, in: path, required: true, schema: { type: string, pattern: "^[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}$" }, example: warehouse }
    receipt: { name: receipt, in: query, required: true, description: The `Footfall-Receipt` of a poll., schema: { type: string } }
    lease: { name: lease, in: query, description: "How long the range is the caller's alone: by default `1m`, at most `12h`.", schema: { type: string } }
    topics: { name: topics, in: query, description: Topic names with commas between them., schema: { type: string }, example: page_view }
    from:
      name: from
      in: query
      description: "`earliest` (the default), `latest`, a time of receipt, or the `Footfall-Cursor` of the last reply."
      schema: { type: string }
      example: earliest
    wait:
      name: wait
      in: query
      description: How long to wait for news, such as `30s`. By default there is no wait, and at most one of 5 minutes.
      schema: { type: string }
    limit:
      name: limit
      in: query
      description: The most events in the reply, which may hold fewer and never holds over 100,000.
      schema: { type: integer, format: int64, minimum: 1, default: 10000 }

  headers:
    Cursor: { required: true, description: The `from` of the next call., schema: { type: string } }
    NextOffset: { required: true, description: The `offset` of the next call., schema: { $ref: "#/components/schemas/Offset" } }
    NextEpoch: { description: The `epoch` of the next call. Absent while the topic does not exist., schema: { $ref: "#/components/schemas/Epoch" } }
    Count: { required: true, description: The events in the body., schema: { type: integer, minimum: 1 } }
    Codec: { description: How a body of raw frames is compressed., schema: { type: string, enum: [zstd, lz4, snappy, gzip, none] } }

  responses:
    Ok:
      description: All is well.
      content:
        application/json:
          schema: { type: object, required: [status], properties: { status: { type: string, enum: [ok] } } }
    SendResult:
      description: What became of the events. Where every one was rejected the status is 422, or 200 for other vendors' SDKs.
      content:
        application/json:
          schema:
            type: object
            additionalProperties: false
            required: [accepted, duplicates, rejected]
            properties:
              accepted: { type: integer, minimum: 0 }
              duplicates: { type: integer, minimum: 0 }
              rejected:
                type: array
                items:
                  type: object
                  additionalProperties: false
                  required: [index, code, message]
                  properties:
                    index: { type: integer, minimum: 0 }
                    code: { type: string }
                    message: { type: string }
    Topic:
      description: The topic.
      content: { application/json: { schema: { $ref: "#/components/schemas/Topic" } } }
    Invalid:
      description: The request is malformed, and changed nothing.
      content: &problem
        application/problem+json: { schema: { $ref: "#/components/schemas/Problem" } }
    Unauthorized: { description: "`missing_token`, `invalid_token` or `token_revoked`.", content: *problem }
    Forbidden: { description: "`missing_scope` or `topic_forbidden`.", content: *problem }
    PublicOnly: { description: The request went to the admin listener., content: *problem }
    AnalyticsOff: { description: "`analytics_off`.", content: *problem }
    NotFound: { description: What the path names does not exist., content: *problem }
    Conflict: { description: The name is taken or the position or receipt is stale. Nothing has moved., content: *problem }
    Gone: { description: "`offset_expired` or `offsets_damaged`. The body says which offsets, and where to go on.", content: *problem }
    BadBody: { description: "`body_timeout`, `body_too_large`, `too_many_events` or `unsupported_encoding`. Nothing was stored.", content: *problem }
    Later:
      description: "`rate_limited`, `overloaded`, `unavailable` or `not_ready`. The same call may succeed later."
      headers: { Retry-After: { required: true, description: Seconds., schema: { type: integer } } }
      content: *problem

  schemas:
    TopicName: { type: string, pattern: "^[a-z0-9_]{1,60}$" }
    TokenName: { type: string, pattern: "^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$" }
    Offset: { type: integer, format: int64, minimum: 0 }
    Epoch: { type: string, pattern: "^[0-9]{1,20}$" }
    Time:
      description: RFC 3339, or Unix seconds or milliseconds.
      anyOf: [{ type: string }, { type: number }]
    Id:
      description: A number is read as its digits.
      anyOf: [{ type: string }, { type: number }]
    Age: { type: string, description: "Such as `12h` or `90d`. Retention may be `forever`.", example: 90d }
    Size:
      description: Bytes, or a string such as `500MB` or `1.5GiB`. Retention may be `forever`. Replies have the string.
      anyOf: [{ type: string }, { type: integer, minimum: 0 }]
      example: 10GiB

    Status:
      type: object
      additionalProperties: false
      required: [version, public_url, analytics, session_timeout_seconds]
      properties:
        version: { type: string }
        public_url: { type: string, description: "The public listener, as seen from the server's own machine." }
        analytics: { type: boolean }
        session_timeout_seconds: { type: number }
        problem: { type: string, description: Why the log takes no events now. }
        disk:
          type: object
          description: Absent on Kafka.
          required: [free_bytes, stored_bytes]
          properties: { free_bytes: { type: integer }, stored_bytes: { type: integer } }
        tier:
          type: object
          required: [bytes, pending_bytes]
          properties: { bytes: { type: integer }, pending_bytes: { type: integer }, problem: { type: string } }

    Stats:
      type: object
      additionalProperties: false
      required: [period, from, to, step_seconds, partial, totals, series, top, estimates, progress]
      properties:
        period: { type: string, enum: [30m, day, week, month] }
        from: { type: string, format: date-time }
        to: { type: string, format: date-time, description: Not included. }
        step_seconds: { type: integer }
        partial: { type: boolean, description: The period reaches back before the oldest figures kept. }
        totals: { $ref: "#/components/schemas/Totals" }
        previous: { $ref: "#/components/schemas/Totals" }
        series: { type: array, items: { $ref: "#/components/schemas/Totals" } }
        top:
          type: object
          required: [pages, sources, channels, countries, devices, types]
          additionalProperties:
            type: object
            required: [rows, estimated]
            properties:
              estimated: { type: boolean, description: "A count may be short, or a name may be missing." }
              rows:
                type: array
                items:
                  type: object
                  required: [name, count, missed]
                  properties:
                    name: { type: string }
                    count: { type: integer }
                    missed: { type: integer, description: The true count is at most this much higher. }
        estimates: { type: array, items: { type: string }, description: The fields of `totals` that are never exact. }
        progress:
          type: object
          required: [caught_up]
          properties:
            through: { type: string, format: date-time, description: Events received up to here are counted. }
            caught_up: { type: boolean }
            problem: { type: string }

    Totals:
      type: object
      additionalProperties: false
      required: [visitors, pageviews, events, visits, visit_duration_ms, time_on_page_ms]
      properties:
        time: { type: string, format: date-time, description: "The start of the step, in `series`." }
        visitors: { type: integer }
        pageviews: { type: integer }
        events: { type: integer }
        visits: { type: integer, description: "Finished visits, by their start." }
        active_visits: { type: integer, description: "Visits with an event, finished or not. Only in `30m`." }
        visit_duration_ms: { type: number, nullable: true }
        time_on_page_ms: { type: number, nullable: true }

    Event:
      type: object
      description: Unknown fields are kept in `props`.
      required: [type]
      properties:
        type: { type: string, description: Names the topic. }
        id: { type: string, maxLength: 128, description: Makes a retry harmless. }
        time: { $ref: "#/components/schemas/Time" }
        sent_at: { $ref: "#/components/schemas/Time" }
        visitor_id: { $ref: "#/components/schemas/Id" }
        user_id: { $ref: "#/components/schemas/Id" }
        session_id: { $ref: "#/components/schemas/Id" }
        pageview_id: { $ref: "#/components/schemas/Id" }
        site: { $ref: "#/components/schemas/Id" }
        url: { type: string }
        referrer: { type: string }
        title: { type: string }
        language: { type: string }
        screen: { type: string }
        engaged_ms: { type: integer, minimum: 0, description: Visible and active time since the last report for this page view. }
        props: { type: object, description: Stored as sent. }
        user_agent: { type: string, description: Replaces the request's header. }
        device: { type: string, description: Overrides detection. }
        os: { type: string, description: Overrides detection. }
        os_version: { type: string, description: Overrides detection. }
        hints: { type: object, description: Client Hints and touch points. Used for detection and not stored. }
        ip: { type: string, description: The visitor's address. Counts only with a token and is never stored. }

    TopicConfig: { type: object, additionalProperties: false, properties: *settings }
    Topic:
      type: object
      description: "`config` is what was set for the topic, and `effective` has the server's defaults filled in."
      additionalProperties: false
      required: [name, partitions, config, effective]
      properties:
        name: { $ref: "#/components/schemas/TopicName" }
        config: { $ref: "#/components/schemas/TopicConfig" }
        effective: { $ref: "#/components/schemas/TopicConfig" }
        partitions:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [partition, start, end, start_epoch, end_epoch, bytes, raw_bytes]
            properties:
              partition: { type: integer, minimum: 0 }
              start: { type: integer, format: int64, description: The earliest offset kept. }
              end: { type: integer, format: int64, description: The offset that the next event gets. }
              start_epoch: { $ref: "#/components/schemas/Epoch" }
              end_epoch: { $ref: "#/components/schemas/Epoch" }
              bytes: { type: integer, format: int64, description: The size of the segments. }
              raw_bytes: { type: integer, format: int64, description: Their size before compression. }

    Group:
      type: object
      additionalProperties: false
      required: [name, created_at, all_activity, topics, lag_events, lag_seconds, partitions]
      properties:
        name: { type: string }
        created_at: { type: string, format: date-time }
        all_activity: { type: boolean, description: "The group reads every activity topic, beside `topics`." }
        topics: { type: array, items: { $ref: "#/components/schemas/TopicName" } }
        lag_events: { type: integer, format: int64, description: The sum over the partitions. }
        lag_seconds: { type: number, description: The greatest of the partitions. }
        partitions:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [topic, partition, offset, end, lag_events, lag_seconds]
            properties:
              topic: { $ref: "#/components/schemas/TopicName" }
              partition: { type: integer }
              offset: { type: integer, format: int64, description: The first that is not acked. }
              end: { type: integer, format: int64 }
              lag_events: { type: integer, format: int64 }
              lag_seconds: { type: number, description: The age of the oldest event that is not acked. }
              problem: { type: string, description: Why the group cannot go on here and how to get past it. }
              lease:
                type: object
                description: A range that went out and is not acked. It may have expired.
                additionalProperties: false
                required: [range, expires_at, deliveries]
                properties:
                  range: { type: string }
                  worker: { type: string }
                  expires_at: { type: string, format: date-time }
                  deliveries: { type: integer }

    Export:
      type: object
      additionalProperties: false
      required: [name, destination, lag, errors]
      properties:
        name: { type: string }
        destination: { type: string, description: Without credentials. }
        format: { type: string }
        lag: { type: integer, format: int64, description: The events that the destination lacks. }
        last_success_at: { type: string, format: date-time }
        last_error: { type: string, description: Why the export is failing now. A success clears it. }
        last_error_at: { type: string, format: date-time }
        errors: { type: integer, format: int64 }

    Problem:
      type: object
      additionalProperties: false
      required: [status, title, code, detail]
      properties:
        status: { type: integer }
        title: { type: string }
        code: { type: string, description: Stable; for programs. }
        detail: { type: string, description: The cause and the remedy; for people. }
        message: { type: string, description: "Repeats `detail`, on the calls of other vendors' SDKs." }
        topic: { type: string, description: This and the fields below come where reading cannot go on. }
        partition: { type: integer }
        offset: { type: integer, format: int64, description: The first offset that cannot be read. }
        next_offset: { type: integer, format: int64, description: Where reading can go on. }
        next_epoch: { $ref: "#/components/schemas/Epoch" }
        earliest: { type: integer, format: int64, description: The earliest offset that retention has kept. }
        cause: { type: string, description: The damaged place in storage. }
        cursor: { type: string, description: The `from` that goes on at `next_offset`. }
