info:
  description: A nearest-neighbour tagger that learns from as few labels as possible.
  title: Geiton
  version: 0.1.0
paths:
  /health:
    get:
      summary: Tell that this process is up
      tags:
      - health
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Health'
              example:
                status: ok
        default:
          $ref: '#/components/responses/Problem'
      operationId: health_health
  /ready/tagging:
    get:
      summary: Tell that the live models are loaded and warm
      description: It needs no worker, and once it has passed, it passes while Redis is down too.
      tags:
      - health
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Health'
              example:
                status: ready
        default:
          $ref: '#/components/responses/Problem'
      operationId: health_ready_to_tag
  /ready:
    get:
      summary: Tell that the models are warm, Redis answers, and a task has just run on each queue
      tags:
      - health
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Health'
              example:
                status: ready
        default:
          $ref: '#/components/responses/Problem'
      operationId: health_ready
  /metrics:
    get:
      summary: Give metrics for Prometheus
      tags:
      - health
      responses:
        '200':
          description: OK
          content:
            text/plain:
              schema:
                type: string
        default:
          $ref: '#/components/responses/Problem'
      operationId: health_metrics
  /v1/models:
    get:
      parameters:
      - in: query
        name: limit
        schema:
          type: integer
          default: 100
          minimum: 1
          maximum: 1000
        required: false
      - in: query
        name: cursor
        description: The `next` of the page before.
        schema:
          type: integer
          default: 0
          minimum: 0
          maximum: 1000000000000
        required: false
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ModelList'
        default:
          $ref: '#/components/responses/Problem'
      summary: List the models that your token may use
      tags:
      - models
      operationId: models_list_models
  /v1/models/{name}:
    get:
      summary: Show a model's settings and state
      tags:
      - models
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ModelDetails'
        default:
          $ref: '#/components/responses/Problem'
      operationId: models_get_model
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
    put:
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ModelDetails'
        '201':
          description: Created
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ModelDetails'
        default:
          $ref: '#/components/responses/Problem'
      requestBody:
        required: false
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ModelChanges'
            example:
              language: el
      summary: Create a model, or change its settings
      tags:
      - models
      operationId: models_put_model
      parameters:
      - name: Idempotency-Key
        in: header
        description: A repeat with the same key, within a day, only gets the same reply again.
        schema:
          type: string
          maxLength: 255
    delete:
      summary: Delete a model with its corpus, history, versions, jobs, tokens and webhooks, for good
      tags:
      - models
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ModelSummary'
        default:
          $ref: '#/components/responses/Problem'
      operationId: models_delete_model
      parameters:
      - name: Idempotency-Key
        in: header
        description: A repeat with the same key, within a day, only gets the same reply again.
        schema:
          type: string
          maxLength: 255
  /v1/models/{name}/tag:
    post:
      summary: Tag text
      description: 'Takes JSON, raw text as `text/plain`, or a CoNLL-U file''s words as `text/x-conllu`.

        Options go in the JSON or in the query. Offsets count in the text as sent.'
      tags:
      - tagging
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/TagReply'
              example:
                model: el
                version: 3
                sentences:
                - text: Πάω στην Πάτρα.
                  start: 0
                  end: 15
                  uncertainty: 0.08
                  words:
                  - form: σ
                    token: στην
                    start: 4
                    end: 8
                    tag: ADP
                    upos: ADP
                    feats: {}
                    lemma: σε
                    confidence: 0.999
                    uncertainty: 0.002
                    known: true
            text/x-conllu:
              schema:
                type: string
        default:
          $ref: '#/components/responses/Problem'
      parameters:
      - in: query
        name: version
        description: A version's number or alias; `live` by default.
        schema:
          type:
          - integer
          - string
          - 'null'
        required: false
      - in: query
        name: layers
        description: The layers to work out; all by default. They replace those that a CoNLL-U body has.
        schema:
          type: array
          minItems: 1
          maxItems: 26
          items:
            type: string
            minLength: 1
            maxLength: 40
            description: A layer.
            example: entities
        required: false
        explode: true
        style: form
      - in: query
        name: alternatives
        description: Runner-up tags for each word; there are seven at most.
        schema:
          type: integer
          minimum: 0
          maximum: 100
        required: false
      - in: query
        name: neighbors
        description: Training examples for each word. Needs the scope `annotate`.
        schema:
          type: integer
          minimum: 0
          maximum: 100
        required: false
      - in: query
        name: presegmented
        description: Whether each line of the text is one sentence.
        schema:
          type: boolean
        required: false
      - in: query
        name: replace_lemmas
        description: Also replace the lemmas of a CoNLL-U body.
        schema:
          type: boolean
        required: false
      - in: query
        name: placeholder_tree
        description: Where CoNLL-U would lack a tree or UPOS, make them up for UD's validator and scorer.
        schema:
          type: boolean
        required: false
      - in: query
        name: offsets
        description: What the JSON's offsets count. JavaScript and Java use `utf-16`.
        schema:
          type: string
          enum:
          - code-points
          - utf-16
        required: false
      - in: query
        name: output
        description: '`conllu` is the same as `Accept: text/x-conllu`.'
        schema:
          type: string
          enum:
          - json
          - conllu
        required: false
      - in: query
        name: traffic
        description: With false, the text is neither counted towards drift nor collected.
        schema:
          type: boolean
        required: false
      - in: query
        name: fields
        description: The fields that each word keeps in the JSON. It lacks the others, even required ones.
        schema:
          type: array
          minItems: 1
          maxItems: 200
          items:
            type: string
        required: false
        explode: true
        style: form
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/TagRequest'
            example:
              text: Πάω στην Πάτρα.
          text/plain:
            schema:
              type: string
          text/x-conllu:
            schema:
              type: string
      operationId: tagging_tag
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
  /v1/models/{name}/corpus:
    post:
      parameters:
      - in: query
        name: format
        description: By default a signature, the file's ending or its header decides.
        schema:
          type: string
          enum:
          - conllu
          - columns
          - text
          - html
          - jsonl
          - spans
          - csv
          - xlsx
          - parquet
          - vertical
          - slashed
          - webanno
        required: false
      - in: query
        name: encoding
        description: UTF-8 by default.
        schema:
          type: string
          minLength: 1
          maxLength: 40
          example: utf-8
        required: false
      - in: query
        name: text_field
        description: The field or column that holds a record's text.
        schema:
          type: string
          minLength: 1
          maxLength: 100
          example: body
        required: false
      - in: query
        name: id_field
        description: The field or column that holds a record's id.
        schema:
          type: string
          minLength: 1
          maxLength: 100
          example: id
        required: false
      - in: query
        name: word_column
        description: 'The column of a table''s words: its heading, or its number from 1.'
        schema:
          type: string
          minLength: 1
          maxLength: 100
        required: false
      - in: query
        name: tag_column
        description: The column of their tags. It overrides the model's `column`.
        schema:
          type: string
          minLength: 1
          maxLength: 100
        required: false
      - in: query
        name: sheet
        description: The name of an Excel workbook's sheet.
        schema:
          type: string
          minLength: 1
          maxLength: 100
        required: false
      - in: query
        name: main_text
        description: Keep only the main text of a web page.
        schema:
          type: boolean
        required: false
      - in: query
        name: presegmented
        description: Whether each line of raw text is one sentence.
        schema:
          type: boolean
        required: false
      - in: query
        name: layer
        description: The layer of a file's tags, where neither a header nor their spelling tells.
        schema:
          type: string
          minLength: 1
          maxLength: 40
          example: entities
        required: false
      - in: query
        name: as
        description: 'What the file''s annotations are: labels by default. A tagger''s output is refused
          without it. Predictions that an export marks word by word are always suggestions.'
        schema:
          type: string
          enum:
          - labels
          - suggestions
        required: false
      - in: query
        name: skip_bad
        description: Pass over records that cannot be read, and name them.
        schema:
          type: boolean
        required: false
      - in: query
        name: role
        description: '`dev` sentences steer and `test` ones report; neither is trained on.'
        schema:
          type: string
          enum:
          - train
          - dev
          - test
        required: false
      - in: query
        name: name
        description: The file's name, when the body is the file itself.
        schema:
          type: string
        required: false
      - in: query
        name: source
        description: Who or what made the annotations, for their history.
        schema:
          type: string
          minLength: 1
          maxLength: 200
          example: stanza
        required: false
      - in: query
        name: existing
        description: 'For a document whose id is in use for other text: `update` that one, or add a `new`
          one.'
        schema:
          type: string
          enum:
          - update
          - new
        required: false
      - in: query
        name: dry_run
        description: Report how it would be read, and change nothing.
        schema:
          type: boolean
        required: false
      - name: Idempotency-Key
        in: header
        description: A repeat with the same key, within a day, only gets the same reply again.
        schema:
          type: string
          maxLength: 255
      responses:
        '202':
          description: Accepted
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/JobStatus'
              example:
                id: 5f0c1e9a7b3d42c86a10
                kind: train
                model: el
                state: queued
                progress: 0
                step: null
                result: null
                error: null
                output: null
                parameters: {}
                background: false
                attempt: 0
                created: '2026-05-04T09:30:00Z'
                started: null
                finished: null
        default:
          $ref: '#/components/responses/Problem'
      summary: Add files to the corpus
      description: 'One or several, labelled or not, in any format that Geiton reads. An `import` job
        reads them,

        all or none, and reports what was new. A document is known by its id, and a file that brings

        nothing new changes nothing.'
      tags:
      - corpus
      requestBody:
        required: true
        content:
          multipart/form-data:
            schema:
              type: object
              properties:
                file:
                  type: string
                  format: binary
              required:
              - file
      operationId: corpus_upload
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
    get:
      parameters:
      - in: query
        name: format
        description: '`jsonl` gives a sentence a line, with the history of its labels. `spans` gives text
          with entities, of the sentences that are labelled throughout.'
        schema:
          type: string
          default: conllu
          enum:
          - conllu
          - columns
          - jsonl
          - spans
        required: false
      - in: query
        name: layer
        description: 'For `spans`: by default the main layer if it has spans, else entities.'
        schema:
          type: string
          minLength: 1
          maxLength: 40
          example: entities
        required: false
      - in: query
        name: role
        description: By default all, with dev and test sentences marked by a comment.
        schema:
          type: string
          enum:
          - train
          - dev
          - test
        required: false
      - in: query
        name: document
        description: Only this document. It may be given several times.
        schema:
          type: string
        required: false
      - in: query
        name: finished
        description: Only sentences whose words all have a whole tag.
        schema:
          type: boolean
          default: false
        required: false
      - in: query
        name: fill
        description: Fill the gaps with the live version's predictions, marked as such.
        schema:
          type: boolean
          default: false
        required: false
      - in: query
        name: placeholder_tree
        description: Where CoNLL-U would lack a tree or UPOS, make them up for UD's validator and scorer.
        schema:
          type: boolean
        required: false
      responses:
        '200':
          description: OK
          content:
            text/x-conllu:
              schema:
                type: string
            text/plain:
              schema:
                type: string
            application/x-ndjson:
              schema:
                type: string
        default:
          $ref: '#/components/responses/Problem'
      summary: Export the corpus with its current labels
      description: 'With `finished` or `fill` it is a release, in Unicode''s composed form. UD''s validator
        also

        needs a tree in every sentence, which `placeholder_tree` makes up where there is none.'
      tags:
      - corpus
      operationId: corpus_export
  /v1/models/{name}/corpus/counts:
    get:
      parameters:
      - in: query
        name: format
        description: '`jsonl` gives a sentence a line, with the history of its labels. `spans` gives text
          with entities, of the sentences that are labelled throughout.'
        schema:
          type: string
          default: conllu
          enum:
          - conllu
          - columns
          - jsonl
          - spans
        required: false
      - in: query
        name: layer
        description: 'For `spans`: by default the main layer if it has spans, else entities.'
        schema:
          type: string
          minLength: 1
          maxLength: 40
          example: entities
        required: false
      - in: query
        name: role
        description: By default all, with dev and test sentences marked by a comment.
        schema:
          type: string
          enum:
          - train
          - dev
          - test
        required: false
      - in: query
        name: document
        description: Only this document. It may be given several times.
        schema:
          type: string
        required: false
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ExportCounts'
        default:
          $ref: '#/components/responses/Problem'
      summary: Count the sentences of an export, and those that a release would leave out
      tags:
      - corpus
      operationId: corpus_count_export
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
  /v1/models/{name}/corpus/changes:
    get:
      parameters:
      - in: query
        name: limit
        schema:
          type: integer
          default: 100
          minimum: 1
          maximum: 1000
        required: false
      - in: query
        name: cursor
        description: The `next` of the page before.
        schema:
          type: integer
          default: 0
          minimum: 0
          maximum: 1000000000000
        required: false
      - in: query
        name: source
        description: Only changes from this source.
        schema:
          type: string
          example: upload
        required: false
      - in: query
        name: by
        description: Only this person's changes.
        schema:
          type: string
        required: false
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ChangeList'
        default:
          $ref: '#/components/responses/Problem'
      summary: List the corpus's changes, newest first; `?source=upload` lists its uploads
      tags:
      - corpus
      operationId: corpus_list_changes
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
  /v1/models/{name}/corpus/changes/{number}/undo:
    post:
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Recorded'
        '202':
          description: Accepted
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Recorded'
        default:
          $ref: '#/components/responses/Problem'
      requestBody:
        required: false
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Author'
      summary: Undo a change
      description: 'It stays in the history. Undoing an upload, collected sentences, a renaming, a tag
        set, a

        removal or a role needs the scope `admin`.'
      tags:
      - corpus
      operationId: corpus_undo
      parameters:
      - name: Idempotency-Key
        in: header
        description: A repeat with the same key, within a day, only gets the same reply again.
        schema:
          type: string
          maxLength: 255
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
    - in: path
      name: number
      required: true
      schema:
        type: integer
        maximum: 1000000000000
        minimum: 1
  /v1/models/{name}/corpus/uploads/{number}:
    delete:
      summary: Take back an upload
      description: 'Its labels no longer count, and its sentences leave, except those that people have
        labelled or

        that another upload holds too. If it set the model''s task, the one before comes back.'
      tags:
      - corpus
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Recorded'
        '202':
          description: Accepted
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Recorded'
        default:
          $ref: '#/components/responses/Problem'
      operationId: corpus_take_back
      parameters:
      - name: Idempotency-Key
        in: header
        description: A repeat with the same key, within a day, only gets the same reply again.
        schema:
          type: string
          maxLength: 255
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
    - in: path
      name: number
      required: true
      schema:
        type: integer
        maximum: 1000000000000
        minimum: 1
  /v1/models/{name}/documents:
    get:
      parameters:
      - in: query
        name: limit
        schema:
          type: integer
          default: 100
          minimum: 1
          maximum: 1000
        required: false
      - in: query
        name: cursor
        description: The `next` of the page before.
        schema:
          type: integer
          default: 0
          minimum: 0
          maximum: 1000000000000
        required: false
      - in: query
        name: q
        description: Words to find in the id, the file's name or the metadata.
        schema:
          type: string
          minLength: 0
          maxLength: 200
        required: false
      - in: query
        name: role
        description: Only documents whose sentences all have this role.
        schema:
          type: string
          enum:
          - train
          - dev
          - test
        required: false
      - in: query
        name: finished
        description: Only those that are, or are not, marked finished.
        schema:
          type: boolean
        required: false
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DocumentList'
        default:
          $ref: '#/components/responses/Problem'
      summary: List the documents in order, with their progress
      tags:
      - documents
      operationId: documents_list_documents
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
  /v1/models/{name}/documents/{document_id}:
    get:
      summary: Show a document's metadata and progress
      tags:
      - documents
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DocumentSummary'
        default:
          $ref: '#/components/responses/Problem'
      operationId: documents_get_document
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
    - in: path
      name: document_id
      required: true
      schema:
        type: string
    patch:
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Recorded'
        '202':
          description: Accepted
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Recorded'
        default:
          $ref: '#/components/responses/Problem'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/DocumentEdit'
            example:
              metadata:
                speaker: Eleni
      summary: Set a document's metadata or role, or mark it finished
      tags:
      - documents
      operationId: documents_edit_document
      parameters:
      - name: Idempotency-Key
        in: header
        description: A repeat with the same key, within a day, only gets the same reply again.
        schema:
          type: string
          maxLength: 255
    delete:
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Recorded'
        '202':
          description: Accepted
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Recorded'
        default:
          $ref: '#/components/responses/Problem'
      requestBody:
        required: false
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/DocumentRemoval'
      summary: Remove a document; undoing the change brings it back with its labels
      tags:
      - documents
      operationId: documents_remove_document
      parameters:
      - name: Idempotency-Key
        in: header
        description: A repeat with the same key, within a day, only gets the same reply again.
        schema:
          type: string
          maxLength: 255
  /v1/models/{name}/corpus/erase:
    post:
      summary: Erase all that has been removed or taken back
      description: 'A job deletes that text, frees its space, and deletes the versions that hold it. If
        the live

        version is one of them, a refit takes its place. Those removals can then no longer be undone.'
      tags:
      - erasing
      responses:
        '202':
          description: Accepted
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/JobStatus'
              example:
                id: 5f0c1e9a7b3d42c86a10
                kind: erase
                model: el
                state: queued
                progress: 0
                step: null
                result: null
                error: null
                output: null
                parameters: {}
                background: false
                attempt: 0
                created: '2026-05-04T09:30:00Z'
                started: null
                finished: null
        default:
          $ref: '#/components/responses/Problem'
      operationId: erasing_erase
      parameters:
      - name: Idempotency-Key
        in: header
        description: A repeat with the same key, within a day, only gets the same reply again.
        schema:
          type: string
          maxLength: 255
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
  /v1/models/{name}/corpus/sentences:
    get:
      parameters:
      - in: query
        name: limit
        schema:
          type: integer
          default: 100
          minimum: 1
          maximum: 1000
        required: false
      - in: query
        name: cursor
        description: The `next` of the page before.
        schema:
          type: integer
          default: 0
          minimum: 0
          maximum: 1000000000000
        required: false
      - in: query
        name: start
        description: Begin at this `place` or `next_start`. Unlike `cursor`, it skips nothing when sentences
          before it have stopped matching.
        schema:
          type: string
        required: false
      - in: query
        name: form
        description: A word, a multiword token or a phrase. Ignores case and accents; `*` is any letters.
        schema:
          type: string
          minLength: 1
          maxLength: 200
          example: '*ση'
        required: false
      - in: query
        name: tag
        description: Parts that the label must have.
        schema:
          type: string
          minLength: 1
          maxLength: 500
          example: NOUN|Case=Gen
        required: false
      - in: query
        name: layer
        description: The layer of `tag`, `state` and `suggest`; the main one by default.
        schema:
          type: string
          minLength: 1
          maxLength: 40
          example: entities
        required: false
      - in: query
        name: exact
        description: Whether `tag` must be the whole label.
        schema:
          type: boolean
        required: false
      - in: query
        name: lemma
        description: Matched as `form` is.
        schema:
          type: string
          minLength: 1
          maxLength: 200
        required: false
      - in: query
        name: state
        description: A partly labelled word counts as unlabelled.
        schema:
          type: string
          enum:
          - labelled
          - unlabelled
        required: false
      - in: query
        name: role
        description: Only sentences of this role.
        schema:
          type: string
          enum:
          - train
          - dev
          - test
        required: false
      - in: query
        name: document
        description: Only this document. It may be given several times.
        schema:
          type: string
        required: false
      - in: query
        name: suggest
        description: Adds the live version's suggestion to each word.
        schema:
          type: boolean
        required: false
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SentenceList'
        default:
          $ref: '#/components/responses/Problem'
      summary: Search the corpus by form, tag or lemma, or read a document in order
      tags:
      - sentences
      operationId: sentences_search
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
    post:
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Recorded'
        '202':
          description: Accepted
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Recorded'
        default:
          $ref: '#/components/responses/Problem'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewSentence'
            example:
              annotator: eleni
              text: Το είδα.
              tags:
              - null
              - null
              - PUNCT
      summary: Label words of any sentence; a new one joins the corpus
      tags:
      - labels
      operationId: labels_label_text
      parameters:
      - name: Idempotency-Key
        in: header
        description: A repeat with the same key, within a day, only gets the same reply again.
        schema:
          type: string
          maxLength: 255
  /v1/models/{name}/corpus/lookup:
    post:
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/LookedUp'
        default:
          $ref: '#/components/responses/Problem'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Lookup'
            example:
              words:
              - - Το
                - είδα
                - .
      summary: Read sentences by their ids, or find what the corpus holds for some words
      tags:
      - sentences
      operationId: sentences_look_up
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
  /v1/models/{name}/corpus/sentences/{sentence_id}:
    get:
      summary: Show a sentence with the history of its labels
      tags:
      - sentences
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/CorpusSentence'
        default:
          $ref: '#/components/responses/Problem'
      operationId: sentences_get_sentence
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
    - in: path
      name: sentence_id
      required: true
      schema:
        type: string
        minLength: 1
    delete:
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Recorded'
        '202':
          description: Accepted
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Recorded'
        default:
          $ref: '#/components/responses/Problem'
      requestBody:
        required: false
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/SentenceRemoval'
      summary: Remove a sentence; undoing the change brings it back with its labels
      tags:
      - sentences
      operationId: sentences_remove_sentence
      parameters:
      - name: Idempotency-Key
        in: header
        description: A repeat with the same key, within a day, only gets the same reply again.
        schema:
          type: string
          maxLength: 255
  /v1/models/{name}/corpus/sentences/{sentence_id}/labels:
    post:
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Recorded'
        '202':
          description: Accepted
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Recorded'
        default:
          $ref: '#/components/responses/Problem'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Labels'
            example:
              annotator: eleni
              labels:
              - word: 0
                tag: ADV
      summary: Label or correct words
      tags:
      - labels
      operationId: labels_label
      parameters:
      - name: Idempotency-Key
        in: header
        description: A repeat with the same key, within a day, only gets the same reply again.
        schema:
          type: string
          maxLength: 255
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
    - in: path
      name: sentence_id
      required: true
      schema:
        type: string
        minLength: 1
  /v1/models/{name}/corpus/labels:
    post:
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Recorded'
        '202':
          description: Accepted
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Recorded'
        default:
          $ref: '#/components/responses/Problem'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ManyLabels'
            example:
              labels:
              - sentence: 5f0c…
                word: 0
                lemma: εγώ
      summary: Label words of many sentences, as one change
      tags:
      - labels
      operationId: labels_label_many
      parameters:
      - name: Idempotency-Key
        in: header
        description: A repeat with the same key, within a day, only gets the same reply again.
        schema:
          type: string
          maxLength: 255
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
  /v1/models/{name}/corpus/sentences/{sentence_id}/split-word:
    post:
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Reshaped'
        default:
          $ref: '#/components/responses/Problem'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/WordSplit'
            example:
              word: 1
              forms:
              - σ
              - την
              multiword: true
      summary: Split a word
      description: The new words start unlabelled, the others keep their labels, and the sentence gets
        a new id.
      tags:
      - boundaries
      operationId: boundaries_split_word
      parameters:
      - name: Idempotency-Key
        in: header
        description: A repeat with the same key, within a day, only gets the same reply again.
        schema:
          type: string
          maxLength: 255
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
    - in: path
      name: sentence_id
      required: true
      schema:
        type: string
        minLength: 1
  /v1/models/{name}/corpus/sentences/{sentence_id}/merge-words:
    post:
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Reshaped'
        default:
          $ref: '#/components/responses/Problem'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/WordMerge'
            example:
              word: 1
      summary: Merge neighbouring words into one
      tags:
      - boundaries
      operationId: boundaries_merge_words
      parameters:
      - name: Idempotency-Key
        in: header
        description: A repeat with the same key, within a day, only gets the same reply again.
        schema:
          type: string
          maxLength: 255
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
    - in: path
      name: sentence_id
      required: true
      schema:
        type: string
        minLength: 1
  /v1/models/{name}/corpus/sentences/{sentence_id}/split:
    post:
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Reshaped'
        default:
          $ref: '#/components/responses/Problem'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/SentenceSplit'
            example:
              word: 4
      summary: Split a sentence in two
      tags:
      - boundaries
      operationId: boundaries_split
      parameters:
      - name: Idempotency-Key
        in: header
        description: A repeat with the same key, within a day, only gets the same reply again.
        schema:
          type: string
          maxLength: 255
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
    - in: path
      name: sentence_id
      required: true
      schema:
        type: string
        minLength: 1
  /v1/models/{name}/corpus/sentences/{sentence_id}/merge:
    post:
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Reshaped'
        default:
          $ref: '#/components/responses/Problem'
      requestBody:
        required: false
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Reshaping'
      summary: Merge a sentence with the next
      tags:
      - boundaries
      operationId: boundaries_merge
      parameters:
      - name: Idempotency-Key
        in: header
        description: A repeat with the same key, within a day, only gets the same reply again.
        schema:
          type: string
          maxLength: 255
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
    - in: path
      name: sentence_id
      required: true
      schema:
        type: string
        minLength: 1
  /v1/models/{name}/corpus/suggestions:
    post:
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Recorded'
        default:
          $ref: '#/components/responses/Problem'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Suggestions'
            example:
              source: stanza
              sentences:
              - id: 5f0c…
                labels:
                - O
                - B-PER
      summary: Add suggestions to sentences, as one upload
      description: 'A sentence that has since been split, joined or removed is passed over, and is not
        among the

        reply''s `sentences`.'
      tags:
      - suggestions
      operationId: suggestions_suggest
      parameters:
      - name: Idempotency-Key
        in: header
        description: A repeat with the same key, within a day, only gets the same reply again.
        schema:
          type: string
          maxLength: 255
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
    delete:
      parameters:
      - in: query
        name: source
        description: As the model's `suggestions` name it.
        schema:
          type: string
          example: stanza
        required: true
      - name: Idempotency-Key
        in: header
        description: A repeat with the same key, within a day, only gets the same reply again.
        schema:
          type: string
          maxLength: 255
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Recorded'
        '202':
          description: Accepted
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Recorded'
        default:
          $ref: '#/components/responses/Problem'
      summary: Remove all that one source has suggested, as a change that can be undone
      description: 'The text that it brought stays, and so does what people accepted. The encoder unlearns
        it at

        the next refit.'
      tags:
      - suggestions
      operationId: suggestions_remove_source
  /v1/models/{name}/tags:
    get:
      parameters:
      - in: query
        name: layer
        description: The layer of the tags; the main one by default.
        schema:
          type: string
          minLength: 1
          maxLength: 40
          example: entities
        required: false
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/TagList'
        default:
          $ref: '#/components/responses/Problem'
      summary: List the tag set
      tags:
      - tags
      operationId: tags_list_tags
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
    put:
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Recorded'
        '202':
          description: Accepted
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Recorded'
        default:
          $ref: '#/components/responses/Problem'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Declaration'
            example:
              layer: entities
              tags:
              - O
              - B-PER
              - I-PER
      summary: Declare the tag set
      description: Replaces the last declaration. Tags that labels already use stay allowed.
      tags:
      - tags
      operationId: tags_declare_tags
      parameters:
      - name: Idempotency-Key
        in: header
        description: A repeat with the same key, within a day, only gets the same reply again.
        schema:
          type: string
          maxLength: 255
  /v1/models/{name}/tags/rename:
    post:
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Recorded'
        '202':
          description: Accepted
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Recorded'
        default:
          $ref: '#/components/responses/Problem'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Renaming'
            example:
              old: CONJ
              new: CCONJ
      summary: Rename a tag throughout the corpus; naming it as another merges the two
      tags:
      - tags
      operationId: tags_rename_tag
      parameters:
      - name: Idempotency-Key
        in: header
        description: A repeat with the same key, within a day, only gets the same reply again.
        schema:
          type: string
          maxLength: 255
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
  /v1/jobs:
    post:
      summary: Start a job
      description: 'Once accepted, a job is neither lost nor applied twice. A job that reads a file may
        also be

        sent as a multipart form, with its file in the field `file`.'
      tags:
      - jobs
      responses:
        '202':
          description: Accepted
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/JobStatus'
              example:
                id: 5f0c1e9a7b3d42c86a10
                kind: train
                model: el
                state: queued
                progress: 0
                step: null
                result: null
                error: null
                output: null
                parameters: {}
                background: false
                attempt: 0
                created: '2026-05-04T09:30:00Z'
                started: null
                finished: null
        default:
          $ref: '#/components/responses/Problem'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              oneOf:
              - $ref: '#/components/schemas/TrainJob'
              - $ref: '#/components/schemas/TeachJob'
              - $ref: '#/components/schemas/TagJob'
              - $ref: '#/components/schemas/EvaluateJob'
              - $ref: '#/components/schemas/DiffJob'
              - $ref: '#/components/schemas/SelectJob'
              - $ref: '#/components/schemas/DownloadJob'
              - $ref: '#/components/schemas/AuditJob'
              - $ref: '#/components/schemas/SuggestFeaturesJob'
              - $ref: '#/components/schemas/SimulateJob'
              - $ref: '#/components/schemas/CompareJob'
            example:
              kind: train
              model: el
      operationId: jobs_submit
      parameters:
      - name: Idempotency-Key
        in: header
        description: A repeat with the same key, within a day, only gets the same reply again.
        schema:
          type: string
          maxLength: 255
    get:
      parameters:
      - in: query
        name: limit
        schema:
          type: integer
          default: 100
          minimum: 1
          maximum: 1000
        required: false
      - in: query
        name: cursor
        description: The `next` of the page before.
        schema:
          type: integer
          default: 0
          minimum: 0
          maximum: 1000000000000
        required: false
      - in: query
        name: model
        description: Only this model's jobs.
        schema:
          type: string
          pattern: ^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$
          example: el
        required: false
      - in: query
        name: kind
        description: Only jobs of this kind.
        schema:
          type: string
          enum:
          - import
          - backfill
          - tag
          - select
          - download
          - base
          - train
          - teach
          - evaluate
          - diff
          - audit
          - suggest-features
          - simulate
          - compare
          - erase
        required: false
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/JobList'
        default:
          $ref: '#/components/responses/Problem'
      summary: List jobs, newest first, without their results
      tags:
      - jobs
      operationId: jobs_list_jobs
  /v1/jobs/{job_id}:
    get:
      summary: Follow a job
      tags:
      - jobs
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/JobStatus'
              example:
                id: 5f0c1e9a7b3d42c86a10
                kind: train
                model: el
                state: queued
                progress: 0
                step: null
                result: null
                error: null
                output: null
                parameters: {}
                background: false
                attempt: 0
                created: '2026-05-04T09:30:00Z'
                started: null
                finished: null
        default:
          $ref: '#/components/responses/Problem'
      operationId: jobs_get_job
    parameters:
    - in: path
      name: job_id
      required: true
      schema:
        type: string
        minLength: 1
    delete:
      summary: Cancel a job; nothing that it has done takes effect
      tags:
      - jobs
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/JobStatus'
        default:
          $ref: '#/components/responses/Problem'
      operationId: jobs_cancel
      parameters:
      - name: Idempotency-Key
        in: header
        description: A repeat with the same key, within a day, only gets the same reply again.
        schema:
          type: string
          maxLength: 255
  /v1/jobs/{job_id}/output:
    get:
      summary: 'Download a job''s file: tagged text, or a plot'
      tags:
      - jobs
      responses:
        '200':
          description: OK
          content:
            application/octet-stream:
              schema:
                type: string
                format: binary
            '*/*':
              schema:
                type: string
                format: binary
        default:
          $ref: '#/components/responses/Problem'
      operationId: jobs_get_output
    parameters:
    - in: path
      name: job_id
      required: true
      schema:
        type: string
        minLength: 1
    delete:
      summary: Delete a job's file before it expires, to free its space
      tags:
      - jobs
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/JobStatus'
        default:
          $ref: '#/components/responses/Problem'
      operationId: jobs_delete_output
      parameters:
      - name: Idempotency-Key
        in: header
        description: A repeat with the same key, within a day, only gets the same reply again.
        schema:
          type: string
          maxLength: 255
  /v1/files:
    post:
      summary: Send a file for `tag`, `evaluate` and `diff` jobs to read; it is kept for a day
      tags:
      - jobs
      responses:
        '201':
          description: Created
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/StoredFile'
        default:
          $ref: '#/components/responses/Problem'
      requestBody:
        required: true
        content:
          multipart/form-data:
            schema:
              type: object
              properties:
                file:
                  type: string
                  format: binary
              required:
              - file
      operationId: jobs_store_file
      parameters:
      - name: Idempotency-Key
        in: header
        description: A repeat with the same key, within a day, only gets the same reply again.
        schema:
          type: string
          maxLength: 255
  /v1/files/{file_id}:
    delete:
      summary: Delete a file before it expires; a job that has yet to read it fails
      tags:
      - jobs
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/StoredFile'
        default:
          $ref: '#/components/responses/Problem'
      operationId: jobs_delete_file
      parameters:
      - name: Idempotency-Key
        in: header
        description: A repeat with the same key, within a day, only gets the same reply again.
        schema:
          type: string
          maxLength: 255
    parameters:
    - in: path
      name: file_id
      required: true
      schema:
        type: string
        minLength: 1
  /v1/models/{name}/versions:
    get:
      parameters:
      - in: query
        name: sha256
        description: With false, no file is built to find its checksum.
        schema:
          type: boolean
          default: true
        required: false
      - in: query
        name: limit
        schema:
          type: integer
          default: 100
          minimum: 1
          maximum: 1000
        required: false
      - in: query
        name: cursor
        description: The `next` of the page before.
        schema:
          type: integer
          default: 0
          minimum: 0
          maximum: 1000000000000
        required: false
      - in: query
        name: all
        description: Also list those made by answers or patterns.
        schema:
          type: boolean
          default: false
        required: false
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/VersionList'
        default:
          $ref: '#/components/responses/Problem'
      summary: List the refits, and the versions left by rollbacks or awaiting promotion, oldest first
      tags:
      - versions
      operationId: versions_list_versions
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
    post:
      parameters:
      - in: query
        name: live
        description: The first goes live anyway, unless promotion is manual.
        schema:
          type: boolean
          default: false
        required: false
      - name: Idempotency-Key
        in: header
        description: A repeat with the same key, within a day, only gets the same reply again.
        schema:
          type: string
          maxLength: 255
      responses:
        '201':
          description: Created
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/VersionDetails'
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/VersionDetails'
        default:
          $ref: '#/components/responses/Problem'
      summary: Add a model file, from `geiton train` or from a download, as a version
      description: 'If a version has that file already, the reply is 200 and describes it. `live` then
        makes it

        live, unless the live version is that one with later answers.'
      tags:
      - versions
      requestBody:
        required: true
        content:
          multipart/form-data:
            schema:
              type: object
              properties:
                file:
                  type: string
                  format: binary
              required:
              - file
      operationId: versions_upload_version
    delete:
      parameters:
      - in: query
        name: keep
        description: How many of the newest refits stay.
        schema:
          type: integer
          minimum: 0
          maximum: 1000000000000
        required: true
      - name: Idempotency-Key
        in: header
        description: A repeat with the same key, within a day, only gets the same reply again.
        schema:
          type: string
          maxLength: 255
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Removed'
        default:
          $ref: '#/components/responses/Problem'
      summary: Remove old refits and the versions built on them, except those with an alias
      tags:
      - versions
      operationId: versions_prune
  /v1/models/{name}/versions/{number}:
    get:
      parameters:
      - in: query
        name: sha256
        description: With false, no file is built to find its checksum.
        schema:
          type: boolean
          default: true
        required: false
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/VersionDetails'
        default:
          $ref: '#/components/responses/Problem'
      summary: Show a version
      tags:
      - versions
      operationId: versions_get_version
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
    - in: path
      name: number
      required: true
      schema:
        type: integer
        maximum: 1000000000000
        minimum: 1
    delete:
      summary: Remove a version that no alias needs; a refit goes with the versions built on it
      tags:
      - versions
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Removed'
        default:
          $ref: '#/components/responses/Problem'
      operationId: versions_remove_version
      parameters:
      - name: Idempotency-Key
        in: header
        description: A repeat with the same key, within a day, only gets the same reply again.
        schema:
          type: string
          maxLength: 255
  /v1/models/{name}/versions/{number}/file:
    get:
      summary: Download a version as a model file, which holds its training sentences
      tags:
      - versions
      responses:
        '200':
          description: OK
          content:
            application/octet-stream:
              schema:
                type: string
                format: binary
        default:
          $ref: '#/components/responses/Problem'
      operationId: versions_download_version
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
    - in: path
      name: number
      required: true
      schema:
        type: integer
        maximum: 1000000000000
        minimum: 1
  /v1/models/{name}/aliases:
    get:
      summary: List the aliases
      tags:
      - versions
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/AliasList'
              example:
                aliases:
                  live: 3
        default:
          $ref: '#/components/responses/Problem'
      operationId: versions_list_aliases
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
  /v1/models/{name}/aliases/{alias}:
    put:
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/VersionDetails'
        default:
          $ref: '#/components/responses/Problem'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/AliasTarget'
            example:
              version: 3
      summary: Promote or roll back
      description: 'Pointing `live` at an older version pauses automatic refits, and keeps out the answers
        and

        patterns that it goes back past, until the next `train`. If tags have been renamed since that

        version, a copy with the new names goes live, and the reply describes that.'
      tags:
      - versions
      operationId: versions_move_alias
      parameters:
      - name: Idempotency-Key
        in: header
        description: A repeat with the same key, within a day, only gets the same reply again.
        schema:
          type: string
          maxLength: 255
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
    - in: path
      name: alias
      required: true
      schema:
        type: string
        minLength: 1
    delete:
      summary: Remove an alias
      tags:
      - versions
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/AliasList'
        default:
          $ref: '#/components/responses/Problem'
      operationId: versions_drop_alias
      parameters:
      - name: Idempotency-Key
        in: header
        description: A repeat with the same key, within a day, only gets the same reply again.
        schema:
          type: string
          maxLength: 255
  /v1/models/{name}/requests/claim:
    post:
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Claimed'
        default:
          $ref: '#/components/responses/Problem'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Claim'
            example:
              annotator: eleni
              count: 5
      summary: Lease requests that nobody else holds
      description: 'Answers at once from the queue, and has the queue topped up when it runs low. A request
        whose

        lease ends goes back to the queue.'
      tags:
      - requests
      operationId: requests_claim
      parameters:
      - name: Idempotency-Key
        in: header
        description: A repeat with the same key, within a day, only gets the same reply again.
        schema:
          type: string
          maxLength: 255
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
  /v1/models/{name}/requests/release:
    post:
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Counted'
        default:
          $ref: '#/components/responses/Problem'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Annotator'
            example:
              annotator: eleni
      summary: End all your leases, as when you stop or change your name
      tags:
      - requests
      operationId: requests_release_all
      parameters:
      - name: Idempotency-Key
        in: header
        description: A repeat with the same key, within a day, only gets the same reply again.
        schema:
          type: string
          maxLength: 255
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
  /v1/models/{name}/requests/unskip:
    post:
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Counted'
        default:
          $ref: '#/components/responses/Problem'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Annotator'
            example:
              annotator: eleni
      summary: Be asked again what you have skipped
      tags:
      - requests
      operationId: requests_unskip
      parameters:
      - name: Idempotency-Key
        in: header
        description: A repeat with the same key, within a day, only gets the same reply again.
        schema:
          type: string
          maxLength: 255
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
  /v1/models/{name}/requests:
    get:
      parameters:
      - in: query
        name: limit
        schema:
          type: integer
          default: 100
          minimum: 1
          maximum: 1000
        required: false
      - in: query
        name: cursor
        description: The `next` of the page before.
        schema:
          type: integer
          default: 0
          minimum: 0
          maximum: 1000000000000
        required: false
      - in: query
        name: kind
        description: Only requests of this kind.
        schema:
          type: string
          enum:
          - word
          - sentence
          - partial
          - lemma
          - review
        required: false
      - in: query
        name: layer
        description: Only requests about this layer, or these with commas between.
        schema:
          type: array
          minItems: 1
          maxItems: 26
          items:
            type: string
            minLength: 1
            maxLength: 40
            description: A layer.
            example: entities
        required: false
        explode: true
        style: form
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/RequestList'
        default:
          $ref: '#/components/responses/Problem'
      summary: List the open requests without claiming them
      tags:
      - requests
      operationId: requests_list_requests
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
  /v1/requests/{request_id}/answer:
    post:
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Answered'
        default:
          $ref: '#/components/responses/Problem'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Answer'
            example:
              annotator: eleni
              tags:
              - ADV
      summary: Answer a request
      description: 'The answer is stored before the reply, counts once however often it is sent, and takes
        effect

        in tagging within two seconds. It gets 409 if it would overrule a label that anyone, you too,

        has given since you claimed the request.'
      tags:
      - requests
      operationId: requests_answer
      parameters:
      - name: Idempotency-Key
        in: header
        description: A repeat with the same key, within a day, only gets the same reply again.
        schema:
          type: string
          maxLength: 255
    parameters:
    - in: path
      name: request_id
      required: true
      schema:
        type: string
        minLength: 1
  /v1/requests/{request_id}/skip:
    post:
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Noted'
        default:
          $ref: '#/components/responses/Problem'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Annotator'
            example:
              annotator: eleni
      summary: Leave a request to others; you are not asked it again until you `unskip`
      tags:
      - requests
      operationId: requests_skip
      parameters:
      - name: Idempotency-Key
        in: header
        description: A repeat with the same key, within a day, only gets the same reply again.
        schema:
          type: string
          maxLength: 255
    parameters:
    - in: path
      name: request_id
      required: true
      schema:
        type: string
        minLength: 1
  /v1/requests/{request_id}/release:
    post:
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Noted'
        default:
          $ref: '#/components/responses/Problem'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Annotator'
            example:
              annotator: eleni
      summary: End your lease, so that the request goes back to the queue now
      tags:
      - requests
      operationId: requests_release
      parameters:
      - name: Idempotency-Key
        in: header
        description: A repeat with the same key, within a day, only gets the same reply again.
        schema:
          type: string
          maxLength: 255
    parameters:
    - in: path
      name: request_id
      required: true
      schema:
        type: string
        minLength: 1
  /v1/requests/{request_id}/undo:
    post:
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Noted'
        default:
          $ref: '#/components/responses/Problem'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Annotator'
            example:
              annotator: eleni
      summary: Take back your answer or skip; the request is yours again
      tags:
      - requests
      operationId: requests_undo
      parameters:
      - name: Idempotency-Key
        in: header
        description: A repeat with the same key, within a day, only gets the same reply again.
        schema:
          type: string
          maxLength: 255
    parameters:
    - in: path
      name: request_id
      required: true
      schema:
        type: string
        minLength: 1
  /v1/models/{name}/learning:
    get:
      summary: Show the learning curve, the stopping signal and how far annotators agree
      tags:
      - learning
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Learning'
        default:
          $ref: '#/components/responses/Problem'
      operationId: learning_get_learning
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
  /v1/models/{name}/features/accept:
    post:
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ModelDetails'
        default:
          $ref: '#/components/responses/Problem'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/FeatureChoice'
            example:
              feature:
                kind: ending
                size: 2
                offset: -1
      summary: Accept a feature; the next refit uses it
      tags:
      - learning
      operationId: learning_accept
      parameters:
      - name: Idempotency-Key
        in: header
        description: A repeat with the same key, within a day, only gets the same reply again.
        schema:
          type: string
          maxLength: 255
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
  /v1/models/{name}/features/remove:
    post:
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ModelDetails'
        default:
          $ref: '#/components/responses/Problem'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/FeatureChoice'
            example:
              feature:
                kind: ending
                size: 2
                offset: -1
      summary: Remove a feature; the next refit goes without it
      tags:
      - learning
      operationId: learning_remove
      parameters:
      - name: Idempotency-Key
        in: header
        description: A repeat with the same key, within a day, only gets the same reply again.
        schema:
          type: string
          maxLength: 255
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
  /v1/models/{name}/base:
    post:
      parameters:
      - in: query
        name: format
        description: By default a signature, the file's ending or its header decides.
        schema:
          type: string
          enum:
          - conllu
          - columns
          - text
          - html
          - jsonl
          - spans
          - csv
          - xlsx
          - parquet
          - vertical
          - slashed
          - webanno
        required: false
      - in: query
        name: encoding
        description: UTF-8 by default.
        schema:
          type: string
          minLength: 1
          maxLength: 40
          example: utf-8
        required: false
      - in: query
        name: text_field
        description: The field or column that holds a record's text.
        schema:
          type: string
          minLength: 1
          maxLength: 100
          example: body
        required: false
      - in: query
        name: id_field
        description: The field or column that holds a record's id.
        schema:
          type: string
          minLength: 1
          maxLength: 100
          example: id
        required: false
      - in: query
        name: word_column
        description: 'The column of a table''s words: its heading, or its number from 1.'
        schema:
          type: string
          minLength: 1
          maxLength: 100
        required: false
      - in: query
        name: tag_column
        description: The column of their tags. It overrides the model's `column`.
        schema:
          type: string
          minLength: 1
          maxLength: 100
        required: false
      - in: query
        name: sheet
        description: The name of an Excel workbook's sheet.
        schema:
          type: string
          minLength: 1
          maxLength: 100
        required: false
      - in: query
        name: main_text
        description: Keep only the main text of a web page.
        schema:
          type: boolean
        required: false
      - in: query
        name: presegmented
        description: Whether each line of raw text is one sentence.
        schema:
          type: boolean
        required: false
      - in: query
        name: layer
        description: The layer of a file's tags, where neither a header nor their spelling tells.
        schema:
          type: string
          minLength: 1
          maxLength: 40
          example: entities
        required: false
      - in: query
        name: as
        description: 'What the file''s annotations are: labels by default. A tagger''s output is refused
          without it. Predictions that an export marks word by word are always suggestions.'
        schema:
          type: string
          enum:
          - labels
          - suggestions
        required: false
      - in: query
        name: skip_bad
        description: Pass over records that cannot be read, and name them.
        schema:
          type: boolean
        required: false
      - name: Idempotency-Key
        in: header
        description: A repeat with the same key, within a day, only gets the same reply again.
        schema:
          type: string
          maxLength: 255
      responses:
        '201':
          description: Created
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ModelDetails'
        default:
          $ref: '#/components/responses/Problem'
      summary: Add a labelled file or a model file as a base
      description: 'The model learns from it, and its sentences stay out of the corpus. It replaces a
        base of the

        same name. A `base` job then refits the model.'
      tags:
      - bases
      requestBody:
        required: true
        content:
          multipart/form-data:
            schema:
              type: object
              properties:
                file:
                  type: string
                  format: binary
              required:
              - file
      operationId: bases_add_base
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
  /v1/models/{name}/lexicon:
    put:
      parameters:
      - in: query
        name: encoding
        description: UTF-8, or what the .aff file says.
        schema:
          type: string
          minLength: 1
          maxLength: 40
        required: false
      - name: Idempotency-Key
        in: header
        description: A repeat with the same key, within a day, only gets the same reply again.
        schema:
          type: string
          maxLength: 255
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ModelDetails'
        default:
          $ref: '#/components/responses/Problem'
      summary: Set the word list, which the next refit learns from
      description: Send a file with a form on each line, or a Hunspell .dic file with or without its .aff
        file.
      tags:
      - bases
      requestBody:
        required: true
        content:
          multipart/form-data:
            schema:
              type: object
              properties:
                file:
                  type: string
                  format: binary
              required:
              - file
      operationId: bases_put_lexicon
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
    delete:
      summary: Remove the word list; the next refit goes without it
      tags:
      - bases
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ModelDetails'
        default:
          $ref: '#/components/responses/Problem'
      operationId: bases_remove_lexicon
      parameters:
      - name: Idempotency-Key
        in: header
        description: A repeat with the same key, within a day, only gets the same reply again.
        schema:
          type: string
          maxLength: 255
  /v1/models/{name}/patterns:
    put:
      parameters:
      - in: query
        name: expected
        description: The `revision` that you last read. No pattern of a later one is dropped.
        schema:
          type: string
          minLength: 1
          maxLength: 100
        required: false
      - in: query
        name: layer
        description: The main one by default, or `entities` if the labels are not its parts of speech.
        schema:
          type: string
          minLength: 1
          maxLength: 40
          example: entities
        required: false
      - in: query
        name: encoding
        description: UTF-8 by default.
        schema:
          type: string
          minLength: 1
          maxLength: 40
        required: false
      - in: query
        name: sheet
        description: Of a workbook.
        schema:
          type: string
          minLength: 1
          maxLength: 100
        required: false
      - in: query
        name: label
        description: For the phrases that have none.
        schema:
          type: string
          minLength: 1
          maxLength: 100
          example: LOC
        required: false
      - in: query
        name: follow_lemmas
        description: Phrases also match other forms of their words.
        schema:
          type: boolean
        required: false
      - in: query
        name: add
        description: Keep the layer's other patterns.
        schema:
          type: boolean
          default: false
        required: false
      - in: query
        name: dry_run
        description: Only say how the file reads.
        schema:
          type: boolean
          default: false
        required: false
      - name: Idempotency-Key
        in: header
        description: A repeat with the same key, within a day, only gets the same reply again.
        schema:
          type: string
          maxLength: 255
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PatternChange'
        default:
          $ref: '#/components/responses/Problem'
      summary: Set a layer's patterns, and make a version that has them
      description: 'Send a pattern file of Prodigy''s or spaCy''s, or two columns: phrases and their labels.'
      tags:
      - patterns
      requestBody:
        required: true
        content:
          multipart/form-data:
            schema:
              type: object
              properties:
                file:
                  type: string
                  format: binary
              required:
              - file
      operationId: patterns_put_patterns
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
    get:
      parameters:
      - in: query
        name: limit
        schema:
          type: integer
          default: 100
          minimum: 1
          maximum: 1000
        required: false
      - in: query
        name: cursor
        description: The `next` of the page before.
        schema:
          type: integer
          default: 0
          minimum: 0
          maximum: 1000000000000
        required: false
      - in: query
        name: layer
        description: By default the one that has patterns. A listing takes the first of several.
        schema:
          type: string
          minLength: 1
          maxLength: 40
          example: entities
        required: false
      - in: query
        name: q
        description: Part of a pattern, in any case and with any accents, or a label.
        schema:
          type: string
          default: ''
          minLength: 0
          maxLength: 500
        required: false
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PatternList'
        default:
          $ref: '#/components/responses/Problem'
      summary: List a layer's patterns, first those that labels have contradicted most
      tags:
      - patterns
      operationId: patterns_list_patterns
    delete:
      parameters:
      - in: query
        name: expected
        description: The `revision` that you last read. No pattern of a later one is dropped.
        schema:
          type: string
          minLength: 1
          maxLength: 100
        required: false
      - in: query
        name: layer
        description: By default the one that has patterns. A listing takes the first of several.
        schema:
          type: string
          minLength: 1
          maxLength: 40
          example: entities
        required: false
      - name: Idempotency-Key
        in: header
        description: A repeat with the same key, within a day, only gets the same reply again.
        schema:
          type: string
          maxLength: 255
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PatternChange'
        default:
          $ref: '#/components/responses/Problem'
      summary: Remove a layer's patterns, and make a version that lacks them
      tags:
      - patterns
      operationId: patterns_remove_patterns
  /v1/models/{name}/patterns/file:
    get:
      parameters:
      - in: query
        name: layer
        description: By default the one that has patterns. A listing takes the first of several.
        schema:
          type: string
          minLength: 1
          maxLength: 40
          example: entities
        required: false
      responses:
        '200':
          description: OK
          content:
            application/x-ndjson:
              schema:
                type: string
                format: binary
        default:
          $ref: '#/components/responses/Problem'
      summary: Download a layer's patterns as JSON Lines, which can be edited and sent again
      tags:
      - patterns
      operationId: patterns_download_patterns
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
  /v1/models/{name}/storage:
    get:
      summary: Show the bytes that a model's corpus, versions and jobs take
      tags:
      - storage
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Usage'
        default:
          $ref: '#/components/responses/Problem'
      operationId: storage_get_storage
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
  /v1/capabilities:
    get:
      summary: List the engines, tasks, strategies, formats and ready models
      tags:
      - capabilities
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Capabilities'
        default:
          $ref: '#/components/responses/Problem'
      operationId: capabilities_get_capabilities
  /v1/tokens:
    get:
      parameters:
      - in: query
        name: limit
        schema:
          type: integer
          default: 100
          minimum: 1
          maximum: 1000
        required: false
      - in: query
        name: cursor
        description: The `next` of the page before.
        schema:
          type: integer
          default: 0
          minimum: 0
          maximum: 1000000000000
        required: false
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/TokenList'
        default:
          $ref: '#/components/responses/Problem'
      summary: List the tokens, without their secrets
      tags:
      - tokens
      operationId: tokens_list_tokens
    post:
      responses:
        '201':
          description: Created
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/NewToken'
        default:
          $ref: '#/components/responses/Problem'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/TokenRequest'
            example:
              name: eleni
              scope: annotate
      summary: Create a token
      tags:
      - tokens
      operationId: tokens_create_token
      parameters:
      - name: Idempotency-Key
        in: header
        description: A repeat with the same key, within a day, only gets the same reply again.
        schema:
          type: string
          maxLength: 255
  /v1/tokens/{token_name}:
    delete:
      summary: Revoke a token, at once
      tags:
      - tokens
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/AccessToken'
        default:
          $ref: '#/components/responses/Problem'
      operationId: tokens_revoke_token
      parameters:
      - name: Idempotency-Key
        in: header
        description: A repeat with the same key, within a day, only gets the same reply again.
        schema:
          type: string
          maxLength: 255
    parameters:
    - in: path
      name: token_name
      required: true
      schema:
        type: string
        minLength: 1
  /v1/caller:
    get:
      summary: Show your own token's name, scope and model
      tags:
      - tokens
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/AccessToken'
        default:
          $ref: '#/components/responses/Problem'
      operationId: tokens_get_caller
  /v1/webhooks:
    get:
      parameters:
      - in: query
        name: limit
        schema:
          type: integer
          default: 100
          minimum: 1
          maximum: 1000
        required: false
      - in: query
        name: cursor
        description: The `next` of the page before.
        schema:
          type: integer
          default: 0
          minimum: 0
          maximum: 1000000000000
        required: false
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/WebhookList'
        default:
          $ref: '#/components/responses/Problem'
      summary: List the webhooks, with how their last delivery went
      tags:
      - webhooks
      operationId: webhooks_list_webhooks
    post:
      responses:
        '201':
          description: Created
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/WebhookStatus'
        default:
          $ref: '#/components/responses/Problem'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/WebhookRequest'
      summary: Add a webhook
      tags:
      - webhooks
      operationId: webhooks_add_webhook
      parameters:
      - name: Idempotency-Key
        in: header
        description: A repeat with the same key, within a day, only gets the same reply again.
        schema:
          type: string
          maxLength: 255
  /v1/webhooks/{webhook_id}:
    delete:
      summary: Remove a webhook
      tags:
      - webhooks
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/WebhookStatus'
        default:
          $ref: '#/components/responses/Problem'
      operationId: webhooks_remove_webhook
      parameters:
      - name: Idempotency-Key
        in: header
        description: A repeat with the same key, within a day, only gets the same reply again.
        schema:
          type: string
          maxLength: 255
    parameters:
    - in: path
      name: webhook_id
      required: true
      schema:
        type: string
        minLength: 1
  /integrations/label-studio/{name}/health:
    get:
      summary: Tell Label Studio that the model is there
      tags:
      - label-studio
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/BackendState'
        default:
          $ref: '#/components/responses/Problem'
      operationId: label_studio_health
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
  /integrations/label-studio/{name}/setup:
    post:
      summary: Tell Label Studio the model's version
      description: The body holds Label Studio's own token, and is never read.
      tags:
      - label-studio
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/BackendState'
        default:
          $ref: '#/components/responses/Problem'
      operationId: label_studio_setup
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
  /integrations/label-studio/{name}/versions:
    get:
      summary: List the model's refits for Label Studio
      tags:
      - label-studio
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/BackendVersions'
        default:
          $ref: '#/components/responses/Problem'
      operationId: label_studio_versions
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
  /integrations/label-studio/{name}/config:
    get:
      parameters:
      - in: query
        name: features
        description: False offers the heads alone.
        schema:
          type: boolean
          default: true
        required: false
      responses:
        '200':
          description: OK
          content:
            application/xml:
              schema:
                type: string
        default:
          $ref: '#/components/responses/Problem'
      summary: Generate a labelling config from the tag set
      tags:
      - label-studio
      operationId: label_studio_labelling_config
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
  /integrations/label-studio/{name}/predict:
    post:
      summary: Predict for Label Studio's tasks
      description: 'Uploaded suggestions come before the model''s, as in a request. Remembers how each
        text was cut,

        so that its annotation is read against the same words. Tasks past the limit of words get no

        prediction, and Label Studio asks for them the next time.'
      tags:
      - label-studio
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/TaskPredictions'
        default:
          $ref: '#/components/responses/Problem'
      requestBody:
        content:
          application/json:
            schema:
              type: object
            example:
              tasks:
              - data:
                  text: Πάω στην Πάτρα.
      operationId: label_studio_predict
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
  /integrations/label-studio/{name}/webhook:
    post:
      summary: Take an event from Label Studio
      description: An event may come twice or late. START_TRAINING starts a refit.
      tags:
      - label-studio
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Received'
        default:
          $ref: '#/components/responses/Problem'
      requestBody:
        content:
          application/json:
            schema:
              type: object
            example:
              action: ANNOTATIONS_DELETED
              project:
                id: 2
              annotations:
              - id: 7
      operationId: label_studio_webhook
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
  /integrations/label-studio/{name}/train:
    post:
      summary: Take annotated tasks and start a refit, for a Label Studio that trains this older way
      tags:
      - label-studio
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Received'
        default:
          $ref: '#/components/responses/Problem'
      requestBody:
        content:
          application/json:
            schema:
              type: object
            example:
              project: '2.1798211847'
              label_config: <View/>
              annotations: []
      operationId: label_studio_train
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
  /integrations/label-studio/{name}/annotations:
    get:
      parameters:
      - in: query
        name: project
        description: The project's id and the second in which it was made.
        schema:
          type: string
          pattern: ^[0-9]{1,19}\.[0-9]{1,19}$
          example: '2.1798211847'
        required: true
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/HeldAnnotations'
        default:
          $ref: '#/components/responses/Problem'
      summary: List the annotations that have come from a project, to compare with its export
      tags:
      - label-studio
      operationId: label_studio_held_annotations
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
  /integrations/inception/{name}/predict:
    post:
      summary: Suggest labels for one of INCEpTION's documents
      description: 'Each span gets its best value and the runner-up. With the scope `annotate`, the nearest

        training examples are the explanation.'
      tags:
      - inception
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Recommendation'
        default:
          $ref: '#/components/responses/Problem'
      requestBody:
        content:
          application/json:
            schema:
              type: object
            example:
              typeSystem: <typeSystemDescription/>
              metadata:
                layer: de.tudarmstadt.ukp.dkpro.core.api.lexmorph.type.pos.POS
                feature: PosValue
              document:
                xmi: <xmi:XMI/>
      operationId: inception_predict
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
  /integrations/inception/{name}/train:
    post:
      summary: Take an annotator's documents into the corpus
      description: 'They replace what came before from that project, document, annotator and feature.
        The reply is

        204, or a report if some spans gave no label. After 20 seconds it is 429, which INCEpTION takes

        as "busy", and its next call carries on from there.'
      tags:
      - inception
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Received'
        '204':
          description: Every annotation was taken.
        default:
          $ref: '#/components/responses/Problem'
      requestBody:
        content:
          application/json:
            schema:
              type: object
            example:
              typeSystem: <typeSystemDescription/>
              metadata:
                layer: de.tudarmstadt.ukp.dkpro.core.api.lexmorph.type.pos.POS
                feature: PosValue
              documents: []
      operationId: inception_train
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
  /integrations/doccano/{name}:
    post:
      parameters:
      - in: query
        name: layer
        description: 'What a span''s label is. Of the main layer: `pos`, `tag`, `features`, or a feature''s
          name. Or the name of a layer of tags or spans, such as `entities`.'
        schema:
          type: string
          default: pos
        required: false
      - in: query
        name: offsets
        description: doccano's editor counts in UTF-16, or in graphemes if the project says so.
        schema:
          type: string
          default: utf-16
          enum:
          - utf-16
          - code-points
          - graphemes
        required: false
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/AutoLabels'
        default:
          $ref: '#/components/responses/Problem'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/AutoLabel'
      summary: Label a text for doccano's auto-labelling
      description: 'It remembers the spans, so that an import does not take them for a person''s. With
        the scope

        `annotate`, it also remembers how the text was cut.'
      tags:
      - doccano
      operationId: doccano_auto_label
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
  /integrations/doccano/{name}/corpus:
    get:
      parameters:
      - in: query
        name: layer
        description: 'What a span''s label is. Of the main layer: `pos`, `tag`, `features`, or a feature''s
          name. Or the name of a layer of tags or spans, such as `entities`.'
        schema:
          type: string
          default: pos
        required: false
      - in: query
        name: offsets
        description: doccano's editor counts in UTF-16, or in graphemes if the project says so.
        schema:
          type: string
          default: utf-16
          enum:
          - utf-16
          - code-points
          - graphemes
        required: false
      - in: query
        name: role
        description: Which sentences.
        schema:
          type: string
          default: train
          enum:
          - train
          - dev
          - test
        required: false
      - in: query
        name: requests
        description: Only the sentences of the layer's first so many open requests, in order.
        schema:
          type: integer
          minimum: 1
          maximum: 1000000000000
        required: false
      responses:
        '200':
          description: OK
          content:
            application/x-ndjson:
              schema:
                type: string
        default:
          $ref: '#/components/responses/Problem'
      summary: Export sentences and their labels as doccano's JSONL
      tags:
      - doccano
      operationId: doccano_export
    parameters:
    - in: path
      name: name
      required: true
      schema:
        type: string
        minLength: 1
    post:
      parameters:
      - in: query
        name: layer
        description: 'What a span''s label is. Of the main layer: `pos`, `tag`, `features`, or a feature''s
          name. Or the name of a layer of tags or spans, such as `entities`.'
        schema:
          type: string
          default: pos
        required: false
      - in: query
        name: offsets
        description: doccano's editor counts in UTF-16, or in graphemes if the project says so.
        schema:
          type: string
          default: utf-16
          enum:
          - utf-16
          - code-points
          - graphemes
        required: false
      - in: query
        name: role
        description: By default a known sentence stays where it is, and a new one trains.
        schema:
          type: string
          enum:
          - train
          - dev
          - test
        required: false
      - in: query
        name: approved
        description: Whether the file was exported with `Export only approved documents`. Then every line
          counts, also one with no spans or with only auto-labels.
        schema:
          type: boolean
          default: false
        required: false
      - in: query
        name: unmarked
        description: 'For entities, what a word under no span is. `auto`: outside, in a line that counts.'
        schema:
          type: string
          default: auto
          enum:
          - auto
          - outside
          - unknown
        required: false
      - in: query
        name: new_tags
        description: Lets a tag outside the tag set join it.
        schema:
          type: boolean
          default: false
        required: false
      - in: query
        name: encoding
        description: UTF-8 by default.
        schema:
          type: string
          minLength: 1
          maxLength: 40
        required: false
      - in: query
        name: name
        description: The file's name, when the body is the file itself.
        schema:
          type: string
        required: false
      - name: Idempotency-Key
        in: header
        description: A repeat with the same key, within a day, only gets the same reply again.
        schema:
          type: string
          maxLength: 255
      responses:
        '202':
          description: Accepted
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/JsonlImport'
        default:
          $ref: '#/components/responses/Problem'
      summary: Add doccano's JSONL export to the corpus
      description: 'It becomes an upload like any other: an `import` job adds it, conflicts go to review,
        and

        sending it twice changes nothing.'
      tags:
      - doccano
      requestBody:
        required: true
        content:
          multipart/form-data:
            schema:
              type: object
              properties:
                file:
                  type: string
                  format: binary
              required:
              - file
      operationId: doccano_upload
  /integrations/udpipe/models:
    get:
      summary: List the models that can tag, as UDPipe does
      tags:
      - udpipe
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/UDPipeModels'
        4XX:
          description: The cause.
          content:
            text/plain:
              schema:
                type: string
        default:
          $ref: '#/components/responses/Problem'
      operationId: udpipe_list_models_get
    post:
      summary: List the models that can tag, as UDPipe does
      tags:
      - udpipe
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/UDPipeModels'
        4XX:
          description: The cause.
          content:
            text/plain:
              schema:
                type: string
        default:
          $ref: '#/components/responses/Problem'
      operationId: udpipe_list_models_post
  /integrations/udpipe/process:
    get:
      summary: Tokenize, tag and parse, as UDPipe does
      tags:
      - udpipe
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/UDPipeResult'
        4XX:
          description: The cause.
          content:
            text/plain:
              schema:
                type: string
        default:
          $ref: '#/components/responses/Problem'
      parameters:
      - in: query
        name: data
        schema:
          type: string
          description: The text.
      - in: query
        name: model
        schema:
          type: string
          description: A model's name or language; /models gives the default.
      - in: query
        name: tokenizer
        schema:
          type: string
          description: 'If present, `data` is raw text. Options: presegmented;ranges;normalized_spaces.'
      - in: query
        name: input
        schema:
          type: string
          description: 'Without `tokenizer`, one of: conllu, horizontal, vertical, generic_tokenizer.'
      - in: query
        name: tagger
        schema:
          type: string
          description: If present, the words get tags, and XPOS and lemmas if the model has them.
      - in: query
        name: parser
        schema:
          type: string
          description: If present, the words get heads and relations. The model must have syntax.
      - in: query
        name: output
        schema:
          type: string
          description: 'One of: conllu, horizontal, vertical, plaintext.'
      - in: query
        name: placeholder_tree
        schema:
          type: string
          description: If present, a sentence without a tree gets one that is made up.
      operationId: udpipe_process_query
    post:
      summary: Tokenize, tag and parse a form's text, as UDPipe does
      tags:
      - udpipe
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/UDPipeResult'
        4XX:
          description: The cause.
          content:
            text/plain:
              schema:
                type: string
        default:
          $ref: '#/components/responses/Problem'
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema:
              type: object
              properties:
                data:
                  type: string
                  description: The text.
                model:
                  type: string
                  description: A model's name or language; /models gives the default.
                tokenizer:
                  type: string
                  description: 'If present, `data` is raw text. Options: presegmented;ranges;normalized_spaces.'
                input:
                  type: string
                  description: 'Without `tokenizer`, one of: conllu, horizontal, vertical, generic_tokenizer.'
                tagger:
                  type: string
                  description: If present, the words get tags, and XPOS and lemmas if the model has them.
                parser:
                  type: string
                  description: If present, the words get heads and relations. The model must have syntax.
                output:
                  type: string
                  description: 'One of: conllu, horizontal, vertical, plaintext.'
                placeholder_tree:
                  type: string
                  description: If present, a sentence without a tree gets one that is made up.
          multipart/form-data:
            schema:
              type: object
              properties:
                data:
                  type: string
                  description: The text.
                model:
                  type: string
                  description: A model's name or language; /models gives the default.
                tokenizer:
                  type: string
                  description: 'If present, `data` is raw text. Options: presegmented;ranges;normalized_spaces.'
                input:
                  type: string
                  description: 'Without `tokenizer`, one of: conllu, horizontal, vertical, generic_tokenizer.'
                tagger:
                  type: string
                  description: If present, the words get tags, and XPOS and lemmas if the model has them.
                parser:
                  type: string
                  description: If present, the words get heads and relations. The model must have syntax.
                output:
                  type: string
                  description: 'One of: conllu, horizontal, vertical, plaintext.'
                placeholder_tree:
                  type: string
                  description: If present, a sentence without a tree gets one that is made up.
      operationId: udpipe_process_form
tags:
- name: health
  description: Whether the service is up, and its metrics.
- name: models
  description: A name, its settings, a corpus and versions.
- name: tagging
  description: Text in, tags out.
- name: corpus
  description: Uploads, exports and the history of changes.
- name: documents
  description: The corpus's documents. Their sentences are under `corpus/sentences?document=`.
- name: erasing
  description: Making removals final.
- name: sentences
  description: Finding, reading and removing sentences.
- name: labels
  description: Giving tags, lemmas and arcs directly. Words are counted from 0.
- name: boundaries
  description: Splitting and joining. Other words keep their columns; the tree is renumbered.
- name: suggestions
  description: What another tagger or a language model says. It is offered, and never a label.
- name: tags
  description: The tags that annotators may use.
- name: jobs
  description: Work that takes a while.
- name: versions
  description: Immutable, numbered versions, and the aliases that name them.
- name: requests
  description: Questions for people, and their answers.
- name: learning
  description: The learning curve, agreement between annotators, and suggested features.
- name: bases
  description: 'What a model learns from beside its own corpus: bases and a word list.'
- name: patterns
  description: Phrases and regular expressions that a model tags with, even before any answer.
- name: storage
  description: How much of its quota a model takes.
- name: capabilities
  description: What this server can do.
- name: tokens
  description: Who may do what.
- name: webhooks
  description: News for other systems.
- name: label-studio
  description: Label Studio's ML backend. `geiton label-studio` connects a project to it.
- name: inception
  description: INCEpTION's external recommender. Needs the `inception` extra.
- name: doccano
  description: doccano's auto-labelling, and its JSONL files.
- name: udpipe
  description: UDPipe's REST API. Errors are plain text, as UDPipe's are.
openapi: 3.1.0
components:
  schemas:
    AccessToken:
      title: AccessToken
      description: Who may do what. With `model` set, the token is for that model alone and goes with
        it.
      type: object
      properties:
        name:
          type: string
        scope:
          enum:
          - admin
          - annotate
          - tag
        model:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        created:
          type: string
      required:
      - name
      - scope
    Advice:
      title: Advice
      description: Whether to stop labelling, and why.
      type: object
      properties:
        stop:
          type: boolean
        reason:
          type: string
        expected_gain:
          anyOf:
          - type: number
          - type: 'null'
          default: null
      required:
      - stop
      - reason
    Agreement:
      title: Agreement
      description: Agreement between annotators. The figures are null until a word has two answers.
      type: object
      properties:
        words:
          type: integer
        observed:
          anyOf:
          - type: number
          - type: 'null'
        alpha:
          anyOf:
          - type: number
          - type: 'null'
      required:
      - words
      - observed
      - alpha
    AliasList:
      title: AliasList
      type: object
      properties:
        aliases:
          type: object
          additionalProperties:
            type: integer
      required:
      - aliases
    AliasTarget:
      type: object
      properties:
        version:
          type: integer
          minimum: 1
          maximum: 1000000000000
          description: The version's number.
      required:
      - version
      additionalProperties: false
    Alternative:
      title: Alternative
      description: A runner-up tag.
      type: object
      properties:
        tag:
          type: string
        confidence:
          type: number
      required:
      - tag
      - confidence
    Annotator:
      type: object
      properties:
        annotator:
          type: string
          minLength: 1
          maxLength: 100
          description: Who is labelling; it goes into the history.
          example: eleni
      required:
      - annotator
      additionalProperties: false
    Answer:
      type: object
      properties:
        annotator:
          type: string
          minLength: 1
          maxLength: 100
          description: Who is labelling; it goes into the history.
          example: eleni
        tags:
          type: array
          minItems: 0
          maxItems: 2000
          description: One for each target, or null. `NOUN|*` gives the part of speech alone.
          items:
            type:
            - string
            - 'null'
            minLength: 1
            maxLength: 500
            example: NOUN|Case=Acc
        spans:
          type: array
          minItems: 0
          maxItems: 2000
          description: Entities, in place of `tags`. The targets outside them get `O`.
          items:
            $ref: '#/components/schemas/Span'
        layer:
          type: string
          minLength: 1
          maxLength: 40
          description: The layer of `tags`; by default the one that the request shows.
          example: entities
        lemmas:
          type: array
          minItems: 0
          maxItems: 2000
          description: One for each target, or null. Enough alone if the request asks lemmas.
          items:
            type:
            - string
            - 'null'
            minLength: 1
            maxLength: 2000
        others:
          type: array
          minItems: 0
          maxItems: 2000
          description: Labels for other words of the sentence, stored and undone with the rest.
          items:
            $ref: '#/components/schemas/OtherWord'
        new_tags:
          type: boolean
          default: false
          description: Lets a tag outside the tag set join it.
        overwrite:
          type: boolean
          default: false
          description: Overrule a label that has been given since you claimed.
      required:
      - annotator
      additionalProperties: false
    Answered:
      title: Answered
      description: An answer that is now stored.
      type: object
      properties:
        id:
          type: string
        change:
          type: integer
        duplicate:
          type: boolean
      required:
      - id
      - change
      - duplicate
    ArcNeighbor:
      title: ArcNeighbor
      description: A labelled arc, from the word `head` to the word at `index`. Its `tag` is its relation.
      type: object
      properties:
        form:
          type: string
        tag:
          type: string
        distance:
          type: number
        words:
          type: array
          items:
            type: string
        index:
          type: integer
        text:
          type: string
        sent_id:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        vote:
          type: number
          default: 0.0
        stands_for:
          type: integer
          default: 1
        source:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        label:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        head:
          anyOf:
          - type: integer
          - type: 'null'
          default: 0
      required:
      - form
      - tag
      - distance
      - words
      - index
      - text
    AuditJob:
      type: object
      properties:
        model:
          type: string
          pattern: ^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$
          description: The model to work on.
          example: el
        kind:
          type: string
          enum:
          - audit
          example: audit
        count:
          type: integer
          minimum: 1
          maximum: 5000
          description: 50 by default.
        layer:
          type: string
          minLength: 1
          maxLength: 40
          description: The one layer to audit. By default, the main one and the lemmas.
          example: entities
      required:
      - kind
      - model
      additionalProperties: false
    Author:
      type: object
      properties:
        annotator:
          type: string
          minLength: 1
          maxLength: 100
          description: Who is labelling; it goes into the history.
          example: eleni
      additionalProperties: false
    AutoLabel:
      type: object
      properties:
        text:
          type: string
          description: The example's text.
          example: Πάω στην Πάτρα.
      required:
      - text
      additionalProperties: false
    AutoLabels:
      title: AutoLabels
      type: object
      properties:
        version:
          anyOf:
          - type: integer
          - type: 'null'
        spans:
          type: array
          items:
            $ref: '#/components/schemas/DoccanoSpan'
      required:
      - version
      - spans
    BackendState:
      title: BackendState
      type: object
      properties:
        status:
          type: string
        model_version:
          type: string
      required:
      - status
      - model_version
    BackendVersions:
      title: BackendVersions
      type: object
      properties:
        versions:
          type: array
          items:
            type: string
      required:
      - versions
    BaseSummary:
      title: BaseSummary
      type: object
      properties:
        name:
          type: string
        kind:
          enum:
          - file
          - model
        words:
          type: integer
      required:
      - name
      - kind
      - words
    Capabilities:
      title: Capabilities
      type: object
      properties:
        engines:
          type: array
          items:
            $ref: '#/components/schemas/EngineOffering'
        tasks:
          type: array
          items:
            $ref: '#/components/schemas/Offering'
        strategies:
          type: array
          items:
            $ref: '#/components/schemas/StrategyOffering'
        units:
          type: array
          items:
            $ref: '#/components/schemas/Offering'
        import_formats:
          type: array
          items:
            $ref: '#/components/schemas/Offering'
        export_formats:
          type: array
          items:
            $ref: '#/components/schemas/Offering'
        ready_models:
          type: array
          items:
            $ref: '#/components/schemas/ReadyOffering'
        demo:
          anyOf:
          - enum:
            - preparing
          - type: 'null'
      required:
      - engines
      - tasks
      - strategies
      - units
      - import_formats
      - export_formats
      - ready_models
      - demo
    ChangeList:
      title: ChangeList
      type: object
      properties:
        changes:
          type: array
          items:
            $ref: '#/components/schemas/ChangeSummary'
        next:
          anyOf:
          - type: integer
          - type: 'null'
      required:
      - changes
      - next
    ChangeSummary:
      title: ChangeSummary
      description: One change to a corpus. `change` is the number by which to undo it.
      type: object
      properties:
        change:
          type: integer
        source:
          type: string
        by:
          anyOf:
          - type: string
          - type: 'null'
        at:
          type: string
        name:
          anyOf:
          - type: string
          - type: 'null'
        actions:
          type: array
          items:
            type: string
        sentences:
          type: integer
        undone:
          type: boolean
        words:
          type: integer
        summary:
          type: string
        token:
          anyOf:
          - type: string
          - type: 'null'
        documents:
          type: array
          items:
            type: string
        edits:
          type: array
          items:
            $ref: '#/components/schemas/WordEdit'
        undoes:
          type: array
          items:
            type: integer
        source_name:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - change
      - source
      - by
      - at
      - name
      - actions
      - sentences
      - undone
      - words
      - summary
      - token
      - documents
      - edits
      - undoes
      - source_name
    Claim:
      type: object
      properties:
        annotator:
          type: string
          minLength: 1
          maxLength: 100
          description: Who is labelling; it goes into the history.
          example: eleni
        count:
          type: integer
          default: 1
          minimum: 1
          maximum: 1000
          description: How many requests to lease.
        kinds:
          type: array
          description: By default all, reviews first.
          items:
            type: string
            enum:
            - word
            - sentence
            - partial
            - lemma
            - review
            description: A kind.
        layers:
          type: array
          minItems: 1
          maxItems: 26
          description: Only requests about these layers; by default any.
          items:
            type: string
            minLength: 1
            maxLength: 40
            description: A layer.
            example: entities
        resume:
          type: boolean
          default: false
          description: Start with the requests that you still hold.
        lease_seconds:
          type: integer
          minimum: 1
          maximum: 2592000
          description: The model's `loop.lease_seconds` by default.
      required:
      - annotator
      additionalProperties: false
    Claimed:
      title: Claimed
      type: object
      properties:
        requests:
          type: array
          items:
            $ref: '#/components/schemas/LabelRequest'
        refilling:
          type: boolean
        skipped:
          type: integer
          default: 0
      required:
      - requests
      - refilling
    ClassicOptions:
      title: ClassicOptions
      description: The method, with defaults that suit tagging.
      type: object
      properties:
        metric:
          enum:
          - mvdm
          - overlap
          default: mvdm
        min_count:
          type: integer
          minimum: 1
          maximum: 1000000
          default: 1
        weights:
          enum:
          - gain_ratio
          - information_gain
          - none
          default: gain_ratio
        k:
          type: integer
          minimum: 1
          maximum: 1000
          default: 15
        k_counts:
          enum:
          - distances
          - neighbors
          default: neighbors
        votes:
          enum:
          - exponential
          - inverse
          - linear
          - majority
          default: linear
        smoothing:
          type: number
          exclusiveMinimum: 0
          maximum: 1000
          default: 0.01
        decay:
          type: number
          exclusiveMinimum: 0
          maximum: 1000
          default: 7.0
        power:
          type: number
          exclusiveMinimum: 0
          maximum: 1000
          default: 1.0
        ties:
          enum:
          - frequency
          - order
          - proportional
          default: frequency
        pruning:
          type: number
          minimum: 0
          maximum: 4
          default: 0.5
        rare:
          type: integer
          minimum: 1
          default: 5
        settled:
          anyOf:
          - type: integer
            minimum: 1
          - type: 'null'
          default: 10
        tune:
          enum:
          - all
          - k
          - none
          default: none
        folds:
          type: integer
          minimum: 2
          maximum: 10
          default: 5
        value_distances:
          type: array
          items:
            $ref: '#/components/schemas/ValueDistance'
          maxItems: 20000
          default: []
      required: []
      additionalProperties: false
    CollectSettings:
      title: CollectSettings
      description: Which sentences of live traffic join the pool.
      type: object
      properties:
        below:
          type: number
          exclusiveMinimum: 0
          maximum: 1
        limit:
          type: integer
          minimum: 1
          maximum: 10000000
      required:
      - below
      - limit
      additionalProperties: false
    CollectionSummary:
      title: CollectionSummary
      description: What has been collected from live traffic.
      type: object
      properties:
        document:
          type: string
        sentences:
          type: integer
        words:
          type: integer
      required:
      - document
      - sentences
      - words
    CompareJob:
      type: object
      properties:
        model:
          type: string
          pattern: ^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$
          description: The model to work on.
          example: el
        kind:
          type: string
          enum:
          - compare
          example: compare
        methods:
          type: array
          minItems: 1
          maxItems: 50
          items:
            type: string
            enum:
            - learned
            - classic
            - pretrained
            - most-frequent
            - brill
            - hmm
            - maxent
            - crf
            - crf-pairs
            - naive-bayes
            - ibk
            - tree
            - bagging
            description: A method.
        sizes:
          type: array
          minItems: 0
          maxItems: 50
          description: The numbers of training words at which to measure; `[]` for no curve.
          items:
            type: integer
            minimum: 1
            maximum: 100000000
      required:
      - kind
      - model
      additionalProperties: false
    CorpusSentence:
      title: CorpusSentence
      description: A sentence of the corpus. A search adds `matches`, the indices of the words it found.
      type: object
      properties:
        id:
          type: string
        sent_id:
          anyOf:
          - type: string
          - type: 'null'
        document:
          type: string
        place:
          type: string
        role:
          enum:
          - dev
          - test
          - train
        text:
          type: string
        words:
          type: array
          items:
            $ref: '#/components/schemas/CorpusWord'
        suggestions:
          type: array
          items:
            $ref: '#/components/schemas/SourceSuggestion'
          default: []
        matches:
          anyOf:
          - type: array
            items:
              type: integer
          - type: 'null'
          default: null
        history:
          anyOf:
          - type: array
            items:
              $ref: '#/components/schemas/LabelEvent'
          - type: 'null'
          default: null
        lemma_history:
          anyOf:
          - type: array
            items:
              $ref: '#/components/schemas/LabelEvent'
          - type: 'null'
          default: null
        layer_history:
          anyOf:
          - type: object
            additionalProperties:
              type: array
              items:
                $ref: '#/components/schemas/LabelEvent'
          - type: 'null'
          default: null
      required:
      - id
      - sent_id
      - document
      - place
      - role
      - text
      - words
    CorpusSize:
      title: CorpusSize
      description: The sentences of one role. `labelled` and `partial` count words in the main layer.
      type: object
      properties:
        sentences:
          type: integer
        words:
          type: integer
        labelled:
          type: integer
        partial:
          type: integer
        layers:
          type: object
          additionalProperties:
            type: integer
      required:
      - sentences
      - words
      - labelled
      - partial
      - layers
    CorpusWord:
      title: CorpusWord
      description: A word and its current labels. Offsets are code points in its sentence's text.
      type: object
      properties:
        form:
          type: string
        start:
          type: integer
        end:
          type: integer
        tag:
          anyOf:
          - type: string
          - type: 'null'
        lemma:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        labels:
          type: object
          additionalProperties:
            type: string
          default: {}
        token:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        suggestion:
          anyOf:
          - $ref: '#/components/schemas/WordSuggestion'
          - type: 'null'
          default: null
      required:
      - form
      - start
      - end
      - tag
    Counted:
      title: Counted
      type: object
      properties:
        count:
          type: integer
      required:
      - count
    Declaration:
      type: object
      properties:
        layer:
          type: string
          minLength: 1
          maxLength: 40
          description: The layer of the tags; the main one by default.
          example: entities
        annotator:
          type: string
          minLength: 1
          maxLength: 100
          description: Who is labelling; it goes into the history.
          example: eleni
        tags:
          type: array
          minItems: 0
          maxItems: 10000
          items:
            type: string
            minLength: 1
            maxLength: 500
            example: NOUN|Case=Acc
        was:
          type: array
          minItems: 0
          maxItems: 10000
          description: The declared tags that you saw; refused if they have changed.
          items:
            type: string
            minLength: 1
            maxLength: 500
            example: NOUN|Case=Acc
      required:
      - tags
      additionalProperties: false
    DiffJob:
      type: object
      properties:
        format:
          type: string
          enum:
          - conllu
          - columns
          - text
          - html
          - jsonl
          - spans
          - csv
          - xlsx
          - parquet
          - vertical
          - slashed
          - webanno
          description: By default a signature, the file's ending or its header decides.
        encoding:
          type: string
          minLength: 1
          maxLength: 40
          description: UTF-8 by default.
          example: utf-8
        text_field:
          type: string
          minLength: 1
          maxLength: 100
          description: The field or column that holds a record's text.
          example: body
        id_field:
          type: string
          minLength: 1
          maxLength: 100
          description: The field or column that holds a record's id.
          example: id
        word_column:
          type: string
          minLength: 1
          maxLength: 100
          description: 'The column of a table''s words: its heading, or its number from 1.'
        tag_column:
          type: string
          minLength: 1
          maxLength: 100
          description: The column of their tags. It overrides the model's `column`.
        sheet:
          type: string
          minLength: 1
          maxLength: 100
          description: The name of an Excel workbook's sheet.
        main_text:
          type: boolean
          description: Keep only the main text of a web page.
        presegmented:
          type: boolean
          description: Whether each line of raw text is one sentence.
        layer:
          type: string
          minLength: 1
          maxLength: 40
          description: The layer of a file's tags, where neither a header nor their spelling tells.
          example: entities
        as:
          type: string
          enum:
          - labels
          - suggestions
          description: 'What the file''s annotations are: labels by default. A tagger''s output is refused
            without it. Predictions that an export marks word by word are always suggestions.'
        skip_bad:
          type: boolean
          description: Pass over records that cannot be read, and name them.
        model:
          type: string
          pattern: ^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$
          description: The model to work on.
          example: el
        kind:
          type: string
          enum:
          - diff
          example: diff
        versions:
          type: array
          minItems: 1
          maxItems: 2
          description: 'Two numbers or aliases: from the first to the second.'
          items:
            description: A version's number or alias; `live` by default.
            type:
            - integer
            - string
            - 'null'
        role:
          type: string
          enum:
          - train
          - dev
          - test
          description: The sentences to score on. By default dev, or else test, or else train.
        file:
          type: string
          minLength: 1
          maxLength: 64
          description: The id that POST /v1/files gave, to use in place of the corpus.
        limit:
          type: integer
          minimum: 0
          maximum: 1000
          description: How many changed words are listed in each layer; 100 by default.
      required:
      - kind
      - model
      - versions
      additionalProperties: false
    DoccanoSpan:
      title: DoccanoSpan
      type: object
      properties:
        start:
          type: integer
        end:
          type: integer
        label:
          type: string
      required:
      - start
      - end
      - label
    DocumentEdit:
      type: object
      properties:
        annotator:
          type: string
          minLength: 1
          maxLength: 100
          description: Who is labelling; it goes into the history.
          example: eleni
        metadata:
          type: object
          description: Keys to set; null removes one. Other keys stay.
          additionalProperties: {}
        role:
          type: string
          enum:
          - train
          - dev
          - test
          description: The role of all its sentences. Needs the scope `admin`.
        finished:
          type: boolean
          description: Marks it finished, or not.
        revision:
          type: integer
          minimum: 0
          maximum: 1000000000000
          description: The document's `revision` as you saw it; refused if stale.
      additionalProperties: false
    DocumentList:
      title: DocumentList
      type: object
      properties:
        documents:
          type: array
          items:
            $ref: '#/components/schemas/DocumentSummary'
        next:
          anyOf:
          - type: integer
          - type: 'null'
      required:
      - documents
      - next
    DocumentRemoval:
      type: object
      properties:
        annotator:
          type: string
          minLength: 1
          maxLength: 100
          description: Who is labelling; it goes into the history.
          example: eleni
        layers:
          type: object
          description: The document's `layers` as you saw them. If they differ now, it stays.
          additionalProperties:
            type: integer
            minimum: 0
            maximum: 1000000000000
            description: Its labelled words.
      additionalProperties: false
    DocumentSummary:
      title: DocumentSummary
      description: A document and its progress.
      type: object
      properties:
        id:
          type: string
        sentences:
          type: integer
        words:
          type: integer
        labelled:
          type: integer
        lemmas:
          type: integer
        layers:
          type: object
          additionalProperties:
            type: integer
        file:
          anyOf:
          - type: string
          - type: 'null'
        metadata:
          type: object
        role:
          anyOf:
          - enum:
            - dev
            - test
            - train
          - enum:
            - mixed
        finished:
          type: boolean
        revision:
          type: integer
      required:
      - id
      - sentences
      - words
      - labelled
      - lemmas
      - layers
      - file
      - metadata
      - role
      - finished
      - revision
    DownloadJob:
      type: object
      properties:
        model:
          type: string
          pattern: ^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$
          description: The model to work on.
          example: el
        kind:
          type: string
          enum:
          - download
          example: download
        name:
          type: string
          pattern: ^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$
          description: '`el`, a language code or a treebank; by default the model''s name.'
          example: el
        commercial:
          type: boolean
          description: Use only what may be used commercially.
        release:
          type: string
          description: The release of Universal Dependencies.
          example: '2.18'
        tentative:
          type: boolean
          description: If it fails or is cancelled, remove the model that it created, unless that is in
            use.
      required:
      - kind
      - model
      additionalProperties: false
    EngineOffering:
      title: EngineOffering
      type: object
      properties:
        name:
          type: string
        title:
          type: string
        installed:
          type: boolean
      required:
      - name
      - title
      - installed
    Entity:
      title: Entity
      description: A named entity. Its confidence is that of its least certain word.
      type: object
      properties:
        start:
          type: integer
        end:
          type: integer
        label:
          type: string
        text:
          type: string
        confidence:
          type: number
      required:
      - start
      - end
      - label
      - text
      - confidence
    EvaluateJob:
      type: object
      properties:
        format:
          type: string
          enum:
          - conllu
          - columns
          - text
          - html
          - jsonl
          - spans
          - csv
          - xlsx
          - parquet
          - vertical
          - slashed
          - webanno
          description: By default a signature, the file's ending or its header decides.
        encoding:
          type: string
          minLength: 1
          maxLength: 40
          description: UTF-8 by default.
          example: utf-8
        text_field:
          type: string
          minLength: 1
          maxLength: 100
          description: The field or column that holds a record's text.
          example: body
        id_field:
          type: string
          minLength: 1
          maxLength: 100
          description: The field or column that holds a record's id.
          example: id
        word_column:
          type: string
          minLength: 1
          maxLength: 100
          description: 'The column of a table''s words: its heading, or its number from 1.'
        tag_column:
          type: string
          minLength: 1
          maxLength: 100
          description: The column of their tags. It overrides the model's `column`.
        sheet:
          type: string
          minLength: 1
          maxLength: 100
          description: The name of an Excel workbook's sheet.
        main_text:
          type: boolean
          description: Keep only the main text of a web page.
        presegmented:
          type: boolean
          description: Whether each line of raw text is one sentence.
        layer:
          type: string
          minLength: 1
          maxLength: 40
          description: The layer of a file's tags, where neither a header nor their spelling tells.
          example: entities
        as:
          type: string
          enum:
          - labels
          - suggestions
          description: 'What the file''s annotations are: labels by default. A tagger''s output is refused
            without it. Predictions that an export marks word by word are always suggestions.'
        skip_bad:
          type: boolean
          description: Pass over records that cannot be read, and name them.
        model:
          type: string
          pattern: ^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$
          description: The model to work on.
          example: el
        kind:
          type: string
          enum:
          - evaluate
          example: evaluate
        file:
          type: string
          minLength: 1
          maxLength: 64
          description: The id that POST /v1/files gave.
        version:
          description: A version's number or alias; `live` by default.
          type:
          - integer
          - string
          - 'null'
        role:
          type: string
          enum:
          - train
          - dev
          - test
          description: The sentences to score on.
      required:
      - kind
      - model
      additionalProperties: false
    ExportCounts:
      title: ExportCounts
      description: The size of an export.
      type: object
      properties:
        sentences:
          type: integer
        unfinished:
          type: integer
      required:
      - sentences
      - unfinished
    Feature:
      title: Feature
      description: One property, `kind`, of the word that stands `offset` places from the one to tag.
      type: object
      properties:
        kind:
          type: string
        offset:
          type: integer
          default: 0
        size:
          anyOf:
          - type: integer
          - type: 'null'
          default: null
        attribute:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        word_list:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        only:
          anyOf:
          - enum:
            - known
            - unknown
          - type: 'null'
          default: null
      required:
      - kind
      additionalProperties: false
    FeatureChoice:
      type: object
      properties:
        feature:
          description: As a `suggest-features` job gives it.
          type:
          - object
          allOf:
          - $ref: '#/components/schemas/Feature'
      required:
      - feature
      additionalProperties: false
    Health:
      title: Health
      type: object
      properties:
        status:
          type: string
      required:
      - status
    HeldAnnotations:
      title: HeldAnnotations
      type: object
      properties:
        annotations:
          type: array
          items:
            type: integer
      required:
      - annotations
    JobList:
      title: JobList
      type: object
      properties:
        jobs:
          type: array
          items:
            $ref: '#/components/schemas/JobStatus'
        next:
          anyOf:
          - type: integer
          - type: 'null'
      required:
      - jobs
      - next
    JobStatus:
      title: JobStatus
      description: A job. `progress` runs from 0 to 1; `output` is the address of its file, if it has
        one.
      type: object
      properties:
        id:
          type: string
        kind:
          type: string
        model:
          type: string
        state:
          enum:
          - cancelled
          - failed
          - queued
          - running
          - succeeded
        progress:
          type: number
        step:
          anyOf:
          - type: string
          - type: 'null'
        result:
          anyOf:
          - type: object
          - type: 'null'
        error:
          anyOf:
          - type: string
          - type: 'null'
        output:
          anyOf:
          - type: string
          - type: 'null'
        parameters:
          type: object
        background:
          type: boolean
        attempt:
          type: integer
        created:
          type: string
        started:
          anyOf:
          - type: string
          - type: 'null'
        finished:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - id
      - kind
      - model
      - state
      - progress
      - step
      - result
      - error
      - output
      - parameters
      - background
      - attempt
      - created
      - started
      - finished
    JobText:
      title: JobText
      description: A text to tag. Its id and any other fields come through to the output.
      type: object
      properties:
        text:
          type: string
        id:
          anyOf:
          - type: string
          - type: integer
          - type: 'null'
          default: null
      required:
      - text
    JsonlImport:
      title: JsonlImport
      description: The import job, and the first spans that gave no label or only part of one.
      type: object
      properties:
        job:
          $ref: '#/components/schemas/JobStatus'
        unplaced_count:
          type: integer
        unplaced:
          type: array
          items:
            $ref: '#/components/schemas/Unplaced'
        unchecked:
          type: integer
        warnings:
          type: array
          items:
            type: string
      required:
      - job
      - unplaced_count
      - unplaced
      - unchecked
      - warnings
    LabelEvent:
      title: LabelEvent
      description: A label that a word was given. `change` is the number by which to undo it.
      type: object
      properties:
        change:
          type: integer
        word:
          type: integer
        tag:
          anyOf:
          - type: string
          - type: 'null'
        source:
          type: string
        by:
          anyOf:
          - type: string
          - type: 'null'
        at:
          type: string
        undone:
          type: boolean
        field:
          type: string
        lemma:
          anyOf:
          - type: string
          - type: 'null'
        token:
          anyOf:
          - type: string
          - type: 'null'
        layer:
          type: string
        is_suggestion:
          type: boolean
      required:
      - change
      - word
      - tag
      - source
      - by
      - at
      - undone
      - field
      - lemma
      - token
      - layer
      - is_suggestion
    LabelRequest:
      title: LabelRequest
      description: 'A question about the words at `targets`, counted from 0.


        `words` are as in a tag reply. They carry the first of the `readings`, and elsewhere any label

        that stands; where nothing is on offer, their tag is `_`. `labels` and `lemmas` are what the

        corpus has for the words now. The words'' tags, and `labels`, are of the `layer` asked about or,

        for lemmas, of the main layer. In syntax they are arcs, like `3:nsubj`.'
      type: object
      properties:
        id:
          type: string
        kind:
          enum:
          - lemma
          - partial
          - review
          - sentence
          - word
        layer:
          type: string
        asks:
          enum:
          - lemmas
          - tags
        document:
          type: string
        sentence:
          type: string
        sent_id:
          anyOf:
          - type: string
          - type: 'null'
        text:
          type: string
        words:
          type: array
          items:
            $ref: '#/components/schemas/Word'
        spans:
          anyOf:
          - type: array
            items:
              $ref: '#/components/schemas/Entity'
          - type: 'null'
        labels:
          type: array
          items:
            anyOf:
            - type: string
            - type: 'null'
        lemmas:
          type: array
          items:
            anyOf:
            - type: string
            - type: 'null'
        targets:
          type: array
          items:
            type: integer
        readings:
          type: array
          items:
            $ref: '#/components/schemas/OfferedReading'
        reason:
          type: string
        expires:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - id
      - kind
      - layer
      - asks
      - document
      - sentence
      - sent_id
      - text
      - words
      - spans
      - labels
      - lemmas
      - targets
      - readings
      - reason
      - expires
    Labels:
      type: object
      properties:
        annotator:
          type: string
          minLength: 1
          maxLength: 100
          description: Who is labelling; it goes into the history.
          example: eleni
        labels:
          type: array
          minItems: 1
          maxItems: 2000
          description: Null clears a word's tag or lemma; one that is left out stays.
          items:
            $ref: '#/components/schemas/WordLabel'
        new_tags:
          type: boolean
          default: false
          description: Lets a tag outside the tag set join it.
        replace:
          type: boolean
          default: false
          description: A partial tag, such as `NOUN|*`, replaces a word's tag instead of adding to it.
        confirm:
          type: boolean
          default: false
          description: Has no effect here, where the sentence and its role are known.
      required:
      - labels
      additionalProperties: false
    Layer:
      title: Layer
      description: One kind of annotation. `geiton.layers` has the rules that go with each `kind`.
      type: object
      properties:
        name:
          type: string
        kind:
          enum:
          - arc
          - lemma
          - span
          - tag
          default: tag
        column:
          anyOf:
          - type: string
            maxLength: 100
            minLength: 1
          - type: 'null'
          default: null
      required:
      - name
      additionalProperties: false
    LayerDetails:
      title: LayerDetails
      description: A layer that the model's corpus can hold.
      type: object
      properties:
        name:
          type: string
        kind:
          enum:
          - arc
          - lemma
          - span
          - tag
        title:
          type: string
        main:
          type: boolean
        own:
          type: boolean
        in_use:
          type: boolean
        labelled:
          type: integer
        learnable:
          type: boolean
        learned:
          type: boolean
      required:
      - name
      - kind
      - title
      - main
      - own
      - in_use
      - labelled
      - learnable
      - learned
    LearnedOptions:
      title: LearnedOptions
      description: Options of the learned engine. The defaults serve every language.
      type: object
      properties:
        passes:
          anyOf:
          - type: integer
            minimum: 1
            maximum: 200
          - type: 'null'
          default: null
        search:
          enum:
          - condensed
          - exact
          default: condensed
        k:
          type: integer
          minimum: 1
          maximum: 32
          default: 12
        votes:
          enum:
          - exponential
          - inverse
          - majority
          default: exponential
        decay:
          type: number
          exclusiveMinimum: 0
          maximum: 1000
          default: 40.0
      required: []
      additionalProperties: false
    Learning:
      title: Learning
      description: How learning is going, and whether more labels still pay.
      type: object
      properties:
        curve:
          type: array
          items:
            $ref: '#/components/schemas/Measurement'
        stopping:
          $ref: '#/components/schemas/Advice'
        agreement:
          $ref: '#/components/schemas/Agreement'
        labels_until_refit:
          anyOf:
          - type: integer
          - type: 'null'
        metric:
          enum:
          - accuracy
          - f1
          - las
      required:
      - curve
      - stopping
      - agreement
      - labels_until_refit
      - metric
    LemmaNeighbor:
      title: LemmaNeighbor
      description: A labelled form whose lemma, or edit rule, voted for a word's lemma.
      type: object
      properties:
        form:
          type: string
        lemma:
          type: string
        tag:
          anyOf:
          - type: string
          - type: 'null'
        vote:
          type: number
      required:
      - form
      - lemma
      - tag
      - vote
    LexiconSummary:
      title: LexiconSummary
      type: object
      properties:
        name:
          type: string
        forms:
          type: integer
      required:
      - name
      - forms
    LookedUp:
      title: LookedUp
      type: object
      properties:
        sentences:
          type: array
          items:
            anyOf:
            - $ref: '#/components/schemas/CorpusSentence'
            - type: 'null'
      required:
      - sentences
    Lookup:
      type: object
      properties:
        ids:
          type: array
          minItems: 1
          maxItems: 1000
          description: Sentences' ids.
          items:
            type: string
        words:
          type: array
          minItems: 1
          maxItems: 1000
          description: Or each sentence's words. Of several copies, one for training is given.
          items:
            type: array
            minItems: 1
            maxItems: 2000
            items:
              type: string
        layer:
          type: string
          minLength: 1
          maxLength: 40
          description: The layer that `suggest` is about; the main one by default.
          example: entities
        suggest:
          type: boolean
          description: Adds the live version's suggestion to each word.
      additionalProperties: false
    LoopSettings:
      title: LoopSettings
      description: How a model asks for labels and learns from the answers.
      type: object
      properties:
        unit:
          anyOf:
          - enum:
            - lemma
            - partial
            - sentence
            - word
          - type: 'null'
          default: null
        strategy:
          type: string
          default: default
        documents:
          type: array
          items:
            type: string
          maxItems: 1000
          default: []
        queue_size:
          type: integer
          minimum: 1
          maximum: 5000
          default: 50
        lease_seconds:
          type: integer
          minimum: 1
          maximum: 604800
          default: 600
        answers_per_request:
          type: integer
          minimum: 1
          maximum: 20
          default: 1
        refit_after:
          anyOf:
          - type: integer
            minimum: 0
          - type: 'null'
          default: null
        keep_refits:
          type: integer
          minimum: 1
          default: 2
      required: []
      additionalProperties: false
    ManyLabels:
      type: object
      properties:
        annotator:
          type: string
          minLength: 1
          maxLength: 100
          description: Who is labelling; it goes into the history.
          example: eleni
        labels:
          type: array
          minItems: 1
          maxItems: 5000
          description: Null clears a word's tag or lemma; one that is left out stays.
          items:
            $ref: '#/components/schemas/PlacedLabel'
        new_tags:
          type: boolean
          default: false
          description: Lets a tag outside the tag set join it.
        replace:
          type: boolean
          default: false
          description: A partial tag, such as `NOUN|*`, replaces a word's tag instead of adding to it.
        confirm:
          type: boolean
          default: false
          description: Has no effect here, where the sentence and its role are known.
      required:
      - labels
      additionalProperties: false
    Measurement:
      title: Measurement
      description: How good a refit was, and how far it agreed with the one before on unlabelled words.
      type: object
      properties:
        version:
          type: integer
        labelled:
          type: integer
        accuracy:
          anyOf:
          - type: number
          - type: 'null'
        held_out:
          anyOf:
          - type: number
          - type: 'null'
        agreement:
          anyOf:
          - type: number
          - type: 'null'
        metric:
          enum:
          - accuracy
          - f1
          - las
          default: accuracy
        seen:
          type: integer
          default: 0
      required:
      - version
      - labelled
      - accuracy
      - held_out
      - agreement
    ModelChanges:
      type: object
      properties:
        language:
          type:
          - string
          - 'null'
          description: For tokenising and spelling.
          example: el
        task:
          type: string
          minLength: 1
          maxLength: 40
          description: 'The main layer: `morphology`, `upos`, `xpos`, `entities` or your own.'
          example: entities
        layers:
          description: Declares layers of your own. Plain names limit the model to those layers; without
            any, it learns every layer that its corpus has.
          type: array
          items:
            anyOf:
            - type: string
            - $ref: '#/components/schemas/Layer'
        column:
          type:
          - string
          - 'null'
          description: Takes the main layer's labels from this column.
        engine:
          type: string
          enum:
          - learned
          - classic
          - pretrained
          description: What makes two words near.
        seed:
          type: integer
          minimum: 0
          maximum: 4294967295
          description: The same corpus and seed give the same version.
        features:
          description: Replaces the classic engine's own.
          type:
          - array
          - 'null'
          - 'null'
          items:
            $ref: '#/components/schemas/Feature'
        extra_features:
          description: Features that any engine uses beside its own.
          type:
          - array
          items:
            $ref: '#/components/schemas/Feature'
        word_lists:
          type: object
          description: Named lists of words; being on one is a feature.
          additionalProperties:
            type: array
            items:
              type: string
        learned:
          description: Options of the learned engine.
          type:
          - object
          allOf:
          - $ref: '#/components/schemas/LearnedOptions'
        classic:
          description: Options of the classic engine.
          type:
          - object
          allOf:
          - $ref: '#/components/schemas/ClassicOptions'
        pretrained:
          description: Options of the pretrained engine.
          type:
          - object
          allOf:
          - $ref: '#/components/schemas/PretrainedOptions'
        loop:
          description: How the model asks for labels, and when it refits.
          type:
          - object
          allOf:
          - $ref: '#/components/schemas/LoopSettings'
        promotion:
          type: string
          enum:
          - auto
          - manual
          description: With `manual`, only a person moves `live`.
        collect:
          description: Stores doubtful sentences of live traffic in the pool, from now on. Null turns
            it off.
          type:
          - object
          - 'null'
          anyOf:
          - $ref: '#/components/schemas/CollectSettings'
          - type: 'null'
        base:
          description: Models to learn from, or bases that it has already. It is refitted at once.
          type:
          - string
          - array
          - 'null'
          - 'null'
          items:
            type:
            - string
            - object
        expected:
          type: object
          description: 'Any part of the model as you last read it. If it is no longer so, nothing changes.
            Give `id` so as not to create a model anew, or `{"id": null}` only to create one.'
          additionalProperties: {}
      additionalProperties: false
    ModelDetails:
      title: ModelDetails
      description: A model's settings and state.
      type: object
      properties:
        language:
          anyOf:
          - type: string
            pattern: ^[A-Za-z]{2,3}([-_][A-Za-z0-9]{1,8}){0,4}$
          - type: 'null'
          default: null
        task:
          type: string
          default: morphology
        column:
          anyOf:
          - type: string
            maxLength: 100
            minLength: 1
          - type: 'null'
          default: null
        layers:
          type: array
          items:
            anyOf:
            - type: string
            - $ref: '#/components/schemas/Layer'
          maxItems: 20
          default: []
        engine:
          enum:
          - classic
          - learned
          - pretrained
          default: learned
        seed:
          type: integer
          minimum: 0
          exclusiveMaximum: 4294967296
          default: 0
        features:
          anyOf:
          - type: array
            items:
              $ref: '#/components/schemas/Feature'
            maxItems: 200
          - type: 'null'
          default: null
        extra_features:
          type: array
          items:
            $ref: '#/components/schemas/Feature'
          maxItems: 200
          default: []
        word_lists:
          type: object
          propertyNames:
            maxLength: 100
            minLength: 1
          additionalProperties:
            type: array
            items:
              type: string
          maxProperties: 200
          default: {}
        learned:
          $ref: '#/components/schemas/LearnedOptions'
        classic:
          $ref: '#/components/schemas/ClassicOptions'
        pretrained:
          $ref: '#/components/schemas/PretrainedOptions'
        name:
          type: string
        id:
          type: string
        base:
          type: array
          items:
            $ref: '#/components/schemas/BaseSummary'
        lexicon:
          anyOf:
          - $ref: '#/components/schemas/LexiconSummary'
          - type: 'null'
        patterns:
          type: object
          additionalProperties:
            type: integer
        created:
          type: string
        loop:
          $ref: '#/components/schemas/LoopSettings'
        asked_layer:
          type: string
        unit:
          enum:
          - lemma
          - partial
          - sentence
          - word
        documents:
          type: array
          items:
            type: string
        promotion:
          enum:
          - auto
          - manual
        collect:
          anyOf:
          - $ref: '#/components/schemas/CollectSettings'
          - type: 'null'
        collected:
          anyOf:
          - $ref: '#/components/schemas/CollectionSummary'
          - type: 'null'
        live:
          anyOf:
          - type: integer
          - type: 'null'
        aliases:
          type: object
          additionalProperties:
            type: integer
        revision:
          type: integer
        corpus:
          type: object
          additionalProperties:
            $ref: '#/components/schemas/CorpusSize'
        layer_details:
          type: array
          items:
            $ref: '#/components/schemas/LayerDetails'
        suggestions:
          type: array
          items:
            $ref: '#/components/schemas/SourceScore'
        open_requests:
          type: integer
        refits_paused:
          type: boolean
      required:
      - name
      - id
      - base
      - lexicon
      - patterns
      - created
      - loop
      - asked_layer
      - unit
      - documents
      - promotion
      - collect
      - collected
      - live
      - aliases
      - revision
      - corpus
      - layer_details
      - suggestions
      - open_requests
      - refits_paused
      additionalProperties: false
    ModelList:
      title: ModelList
      type: object
      properties:
        models:
          type: array
          items:
            $ref: '#/components/schemas/ModelSummary'
        next:
          anyOf:
          - type: integer
          - type: 'null'
      required:
      - models
      - next
    ModelSummary:
      title: ModelSummary
      type: object
      properties:
        name:
          type: string
        language:
          anyOf:
          - type: string
          - type: 'null'
        task:
          type: string
        engine:
          enum:
          - classic
          - learned
          - pretrained
        live:
          anyOf:
          - type: integer
          - type: 'null'
      required:
      - name
      - language
      - task
      - engine
      - live
    Neighbor:
      title: Neighbor
      description: 'A training example: the word at `index`, counted from 0, of the sentence `words`.'
      type: object
      properties:
        form:
          type: string
        tag:
          type: string
        distance:
          type: number
        words:
          type: array
          items:
            type: string
        index:
          type: integer
        text:
          type: string
        sent_id:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        vote:
          type: number
          default: 0.0
        stands_for:
          type: integer
          default: 1
        source:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        label:
          anyOf:
          - type: string
          - type: 'null'
          default: null
      required:
      - form
      - tag
      - distance
      - words
      - index
      - text
    NewSentence:
      type: object
      properties:
        annotator:
          type: string
          minLength: 1
          maxLength: 100
          description: Who is labelling; it goes into the history.
          example: eleni
        text:
          type: string
          description: One sentence, as a tag reply gives it.
        words:
          type: array
          minItems: 1
          maxItems: 2000
          description: Its words. Without them, `text` is cut as the model cuts it.
          items:
            type: string
        tags:
          type: array
          minItems: 1
          maxItems: 2000
          description: A tag or null for each word. Null leaves a word as it is.
          items:
            type:
            - string
            - 'null'
            minLength: 1
            maxLength: 500
            example: NOUN|Case=Acc
        layer:
          type: string
          minLength: 1
          maxLength: 40
          description: The layer of `tags`; the main one by default.
          example: entities
        lemmas:
          type: array
          minItems: 1
          maxItems: 2000
          description: A lemma or null for each word.
          items:
            type:
            - string
            - 'null'
        was:
          type: array
          minItems: 1
          maxItems: 2000
          description: The tag that you saw, or null, for each word. Refused if stale for one that `tags`
            gives.
          items:
            type:
            - string
            - 'null'
        was_lemmas:
          type: array
          minItems: 1
          maxItems: 2000
          description: The same for `lemmas`.
          items:
            type:
            - string
            - 'null'
        role:
          type:
          - string
          - 'null'
          default: null
          enum:
          - train
          - dev
          - test
          - null
          description: By default where the sentence already is, or else `train`.
        new_tags:
          type: boolean
          default: false
          description: Lets a tag outside the tag set join it.
        replace:
          type: boolean
          default: false
          description: A partial tag, such as `NOUN|*`, replaces a word's tag instead of adding to it.
        confirm:
          type: boolean
          default: false
          description: Go ahead although a dev or test sentence has these words.
      additionalProperties: false
    NewToken:
      title: NewToken
      description: A token with its secret, which is shown once and never stored.
      type: object
      properties:
        name:
          type: string
        scope:
          enum:
          - admin
          - annotate
          - tag
        model:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        created:
          type: string
        token:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - name
      - scope
      - token
    Noted:
      title: Noted
      type: object
      properties:
        id:
          type: string
        change:
          anyOf:
          - type: integer
          - type: 'null'
          default: null
      required:
      - id
    NounPhrase:
      title: NounPhrase
      description: A noun with its article and other close modifiers. No other noun phrase overlaps it.
      type: object
      properties:
        start:
          type: integer
        end:
          type: integer
        text:
          type: string
      required:
      - start
      - end
      - text
    OfferedReading:
      title: OfferedReading
      description: One whole answer. Send its `tags`, as `lemmas` if those are asked, to store exactly
        that.
      type: object
      properties:
        source:
          type: string
        kind:
          enum:
          - annotator
          - corpus
          - model
          - suggestion
        tags:
          type: array
          items:
            anyOf:
            - type: string
            - type: 'null'
        spans:
          anyOf:
          - type: array
            items:
              $ref: '#/components/schemas/Entity'
          - type: 'null'
      required:
      - source
      - kind
      - tags
      - spans
    Offering:
      title: Offering
      description: A value that a setting may take, and how to show it to a person.
      type: object
      properties:
        name:
          type: string
        title:
          type: string
      required:
      - name
      - title
    OtherWord:
      type: object
      properties:
        head:
          type: integer
          minimum: 0
          maximum: 2000
          description: Its head, counted from 1; 0 is the root. By default the stored one.
        deprel:
          type: string
          minLength: 1
          maxLength: 100
          description: Its relation to its head. By default the stored one.
          example: nsubj
        word:
          type: integer
          minimum: 0
          maximum: 2000
          description: The word's index.
        tag:
          type: string
          minLength: 1
          maxLength: 500
          example: NOUN|Case=Acc
        layer:
          type: string
          minLength: 1
          maxLength: 40
          description: The layer of `tag`; by default that of the answer.
          example: entities
        lemma:
          type: string
          minLength: 1
          maxLength: 2000
      required:
      - word
      additionalProperties: false
    PatternChange:
      title: PatternChange
      description: A layer's patterns as they now are.
      type: object
      properties:
        layer:
          type: string
        count:
          type: integer
        labels:
          type: object
          additionalProperties:
            type: integer
        replaced:
          type: integer
        version:
          anyOf:
          - type: integer
          - type: 'null'
        revision:
          type: string
          default: none
        sample:
          type: array
          items:
            $ref: '#/components/schemas/PatternText'
          default: []
        warnings:
          type: array
          items:
            type: string
          default: []
      required:
      - layer
      - count
      - labels
      - replaced
      - version
    PatternList:
      title: PatternList
      type: object
      properties:
        layer:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        file:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        revision:
          type: string
          default: none
        total:
          type: integer
          default: 0
        next:
          anyOf:
          - type: integer
          - type: 'null'
          default: null
        labels:
          type: object
          additionalProperties:
            type: integer
          default: {}
        live:
          type: boolean
          default: false
        patterns:
          type: array
          items:
            $ref: '#/components/schemas/ScoredPattern'
          default: []
      required: []
    PatternText:
      title: PatternText
      type: object
      properties:
        label:
          type: string
        text:
          type: string
        is_regex:
          type: boolean
      required:
      - label
      - text
      - is_regex
    PlacedLabel:
      type: object
      properties:
        head:
          type: integer
          minimum: 0
          maximum: 2000
          description: Its head, counted from 1; 0 is the root. By default the stored one.
        deprel:
          type: string
          minLength: 1
          maxLength: 100
          description: Its relation to its head. By default the stored one.
          example: nsubj
        word:
          type: integer
          minimum: 0
          maximum: 2000
          description: The word's index.
        tag:
          type:
          - string
          - 'null'
          minLength: 1
          maxLength: 500
          example: NOUN|Case=Acc
        layer:
          type: string
          minLength: 1
          maxLength: 40
          description: 'The layer of `tag` and `was`: by default the main one, or syntax for an arc without
            `tag`.'
          example: entities
        lemma:
          type:
          - string
          - 'null'
        was:
          type:
          - string
          - 'null'
          description: The tag that you saw; refused if stale.
        was_lemma:
          type:
          - string
          - 'null'
          description: The lemma that you saw.
        sentence:
          type: string
          description: The sentence's id.
      required:
      - sentence
      - word
      additionalProperties: false
    PretrainedOptions:
      title: PretrainedOptions
      description: Options of the pretrained engine. The `learned` options apply to it too.
      type: object
      properties:
        encoder:
          type: string
          maxLength: 1000
          minLength: 1
          default: FacebookAI/xlm-roberta-base
        revision:
          anyOf:
          - type: string
            maxLength: 200
            pattern: ^\w[\w:-]*([./][\w-]+)*$
          - type: 'null'
          default: null
        layers:
          anyOf:
          - type: array
            items:
              type: integer
              minimum: 0
              maximum: 100
            maxItems: 100
            minItems: 1
          - type: 'null'
          default: null
        quantised:
          anyOf:
          - type: boolean
          - type: 'null'
          default: null
      required: []
      additionalProperties: false
    Problem:
      title: Problem
      description: An error, as RFC 9457 describes it. `detail` names the cause and the way out.
      type: object
      properties:
        type:
          type: string
        title:
          type: string
        status:
          type: integer
        detail:
          type: string
      required:
      - type
      - title
      - status
      - detail
    ReadyOffering:
      title: ReadyOffering
      description: A model that a `download` job builds from public treebanks.
      type: object
      properties:
        name:
          type: string
        language:
          anyOf:
          - type: string
          - type: 'null'
        description:
          type: string
        licences:
          type: array
          items:
            type: string
        commercial:
          type: boolean
        cached:
          type: boolean
        on_server:
          type: boolean
      required:
      - name
      - language
      - description
      - licences
      - commercial
      - cached
      - on_server
    Received:
      title: Received
      description: What became of a tool's annotations.
      type: object
      properties:
        recorded:
          type: integer
          default: 0
        unchanged:
          type: integer
          default: 0
        withdrawn:
          type: integer
          default: 0
        unplaced_count:
          type: integer
          default: 0
        unplaced:
          type: array
          items:
            $ref: '#/components/schemas/Unplaced'
          default: []
        widened:
          type: integer
          default: 0
      required: []
    Recommendation:
      title: Recommendation
      type: object
      properties:
        document:
          type: string
      required:
      - document
    Recorded:
      title: Recorded
      description: What a write did to the corpus.
      type: object
      properties:
        change:
          anyOf:
          - type: integer
          - type: 'null'
        sentences:
          type: array
          items:
            type: string
          default: []
        job:
          anyOf:
          - type: string
          - type: 'null'
          default: null
      required:
      - change
    Removed:
      title: Removed
      type: object
      properties:
        removed:
          type: array
          items:
            type: integer
      required:
      - removed
    Renaming:
      type: object
      properties:
        layer:
          type: string
          minLength: 1
          maxLength: 40
          description: The layer of the tags; the main one by default.
          example: entities
        annotator:
          type: string
          minLength: 1
          maxLength: 100
          description: Who is labelling; it goes into the history.
          example: eleni
        old:
          type: string
          minLength: 1
          maxLength: 500
          example: NOUN|Case=Acc
        new:
          type: string
          minLength: 1
          maxLength: 500
          example: NOUN|Case=Acc
        part:
          type: string
          default: tag
          enum:
          - tag
          - head
          - feature
          description: A whole tag; a part of speech or entity type; or a feature, as `Case` or `Case=Dat`.
        confirm:
          type: boolean
          default: false
          description: Go ahead although it makes two features one.
      required:
      - new
      - old
      additionalProperties: false
    ReportedScores:
      title: ReportedScores
      description: A version's scores in its main layer, and in every layer. They run from 0 to 1.
      type: object
      properties:
        dev:
          anyOf:
          - type: number
          - type: 'null'
          default: null
        held_out:
          anyOf:
          - type: number
          - type: 'null'
          default: null
        test:
          anyOf:
          - type: number
          - type: 'null'
          default: null
        metric:
          enum:
          - accuracy
          - f1
          - las
          default: accuracy
        dev_seen:
          type: integer
          default: 0
        test_seen:
          type: integer
          default: 0
        lemmas_dev:
          anyOf:
          - type: number
          - type: 'null'
        lemmas_test:
          anyOf:
          - type: number
          - type: 'null'
        layers:
          type: object
          additionalProperties:
            $ref: '#/components/schemas/Scores'
      required:
      - lemmas_dev
      - lemmas_test
      - layers
    RequestList:
      title: RequestList
      type: object
      properties:
        requests:
          type: array
          items:
            $ref: '#/components/schemas/LabelRequest'
        total:
          type: integer
        next:
          anyOf:
          - type: integer
          - type: 'null'
      required:
      - requests
      - total
      - next
    Reshaped:
      title: Reshaped
      description: What a split or a join did to the corpus.
      type: object
      properties:
        change:
          anyOf:
          - type: integer
          - type: 'null'
        sentences:
          type: array
          items:
            type: string
          default: []
        job:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        losses:
          type: array
          items:
            type: string
          default: []
      required:
      - change
    Reshaping:
      type: object
      properties:
        annotator:
          type: string
          minLength: 1
          maxLength: 100
          description: Who is labelling; it goes into the history.
          example: eleni
        dry_run:
          type: boolean
          default: false
          description: Name what would be lost, and change nothing.
        confirm:
          type: boolean
          default: false
          description: Join sentences although they are in two documents.
      additionalProperties: false
    ScoredPattern:
      title: ScoredPattern
      description: A pattern, and how many of its matches people's labels have agreed with or not.
      type: object
      properties:
        label:
          type: string
        text:
          type: string
        is_regex:
          type: boolean
        right:
          type: integer
        wrong:
          type: integer
        trusted:
          type: boolean
      required:
      - label
      - text
      - is_regex
      - right
      - wrong
      - trusted
    Scores:
      title: Scores
      description: A refit's scores in one layer, from 0 to 1; null where there was nothing to measure.
      type: object
      properties:
        dev:
          anyOf:
          - type: number
          - type: 'null'
          default: null
        held_out:
          anyOf:
          - type: number
          - type: 'null'
          default: null
        test:
          anyOf:
          - type: number
          - type: 'null'
          default: null
        metric:
          enum:
          - accuracy
          - f1
          - las
          default: accuracy
        dev_seen:
          type: integer
          default: 0
        test_seen:
          type: integer
          default: 0
      required: []
    SelectJob:
      type: object
      properties:
        model:
          type: string
          pattern: ^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$
          description: The model to work on.
          example: el
        kind:
          type: string
          enum:
          - select
          example: select
        count:
          type: integer
          minimum: 1
          maximum: 5000
          description: The model's `loop.queue_size` by default, which is 50.
        layer:
          type: string
          minLength: 1
          maxLength: 40
          description: The layer to ask about; the main one by default.
          example: entities
        unit:
          type: string
          enum:
          - word
          - sentence
          - partial
          - lemma
          description: Words, whole sentences, the doubtful words of sentences, or lemmas.
        strategy:
          type: string
          enum:
          - default
          - random
          - least-confidence
          - margin
          - entropy
          - committee
          description: How to choose.
        role:
          type: string
          enum:
          - train
          - dev
          description: '`dev` asks for a random sample of sentences, to measure on.'
        replace:
          type: boolean
          description: Whether waiting, unclaimed requests go; they do.
        documents:
          type: array
          minItems: 0
          maxItems: 1000
          description: The ids of the documents to ask about; `[]` for all.
          items:
            type: string
            minLength: 1
            maxLength: 500
        whole_pool:
          type: boolean
          description: Have the workers go through all of a large pool, not a sample of it.
      required:
      - kind
      - model
      additionalProperties: false
    SentenceList:
      title: SentenceList
      type: object
      properties:
        sentences:
          type: array
          items:
            $ref: '#/components/schemas/CorpusSentence'
        total:
          type: integer
        next:
          anyOf:
          - type: integer
          - type: 'null'
        total_is_exact:
          type: boolean
        total_matches:
          type: integer
        offset:
          type: integer
        next_start:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - sentences
      - total
      - next
      - total_is_exact
      - total_matches
      - offset
      - next_start
    SentenceRemoval:
      type: object
      properties:
        annotator:
          type: string
          minLength: 1
          maxLength: 100
          description: Who is labelling; it goes into the history.
          example: eleni
        was:
          type: object
          description: By layer, each word's label as you saw it. If one has changed, it stays.
          additionalProperties:
            type: array
            minItems: 1
            maxItems: 2000
            items:
              type:
              - string
              - 'null'
      additionalProperties: false
    SentenceSplit:
      type: object
      properties:
        annotator:
          type: string
          minLength: 1
          maxLength: 100
          description: Who is labelling; it goes into the history.
          example: eleni
        dry_run:
          type: boolean
          default: false
          description: Name what would be lost, and change nothing.
        confirm:
          type: boolean
          default: false
          description: Join sentences although they are in two documents.
        word:
          type: integer
          minimum: 0
          maximum: 2000
          description: The first word of the second sentence.
      required:
      - word
      additionalProperties: false
    Settings:
      title: Settings
      description: A tagger's settings. Read untrusted values with `read_settings`, which checks them.
      type: object
      properties:
        language:
          anyOf:
          - type: string
            pattern: ^[A-Za-z]{2,3}([-_][A-Za-z0-9]{1,8}){0,4}$
          - type: 'null'
          default: null
        task:
          type: string
          default: morphology
        column:
          anyOf:
          - type: string
            maxLength: 100
            minLength: 1
          - type: 'null'
          default: null
        layers:
          type: array
          items:
            anyOf:
            - type: string
            - $ref: '#/components/schemas/Layer'
          maxItems: 20
          default: []
        engine:
          enum:
          - classic
          - learned
          - pretrained
          default: learned
        seed:
          type: integer
          minimum: 0
          exclusiveMaximum: 4294967296
          default: 0
        features:
          anyOf:
          - type: array
            items:
              $ref: '#/components/schemas/Feature'
            maxItems: 200
          - type: 'null'
          default: null
        extra_features:
          type: array
          items:
            $ref: '#/components/schemas/Feature'
          maxItems: 200
          default: []
        word_lists:
          type: object
          propertyNames:
            maxLength: 100
            minLength: 1
          additionalProperties:
            type: array
            items:
              type: string
          maxProperties: 200
          default: {}
        learned:
          $ref: '#/components/schemas/LearnedOptions'
        classic:
          $ref: '#/components/schemas/ClassicOptions'
        pretrained:
          $ref: '#/components/schemas/PretrainedOptions'
      required: []
      additionalProperties: false
    SimulateJob:
      type: object
      properties:
        model:
          type: string
          pattern: ^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$
          description: The model to work on.
          example: el
        kind:
          type: string
          enum:
          - simulate
          example: simulate
        strategy:
          type: string
          enum:
          - default
          - random
          - least-confidence
          - margin
          - entropy
          - committee
          description: How to choose.
        unit:
          type: string
          enum:
          - word
          - sentence
          - partial
          description: Words, whole sentences, or the doubtful words of sentences.
        budgets:
          type: array
          minItems: 0
          maxItems: 50
          description: The numbers of labels at which to measure.
          items:
            type: integer
            minimum: 1
            maximum: 100000000
        budget_unit:
          type: string
          enum:
          - words
          - sentences
          description: What `budgets` count; by default words.
        seed:
          type: integer
          minimum: 0
          maximum: 4294967295
          description: The model's own by default.
        suggest_features:
          type: boolean
          description: Whether to accept suggested features too.
      required:
      - kind
      - model
      additionalProperties: false
    SourceScore:
      title: SourceScore
      description: How one source's suggestions in one layer compare with the labels given so far.
      type: object
      properties:
        source:
          type: string
        layer:
          type: string
        words:
          type: integer
        checked:
          type: integer
        right:
          type: integer
        missed:
          type: integer
        accuracy:
          anyOf:
          - type: number
          - type: 'null'
      required:
      - source
      - layer
      - words
      - checked
      - right
      - missed
      - accuracy
    SourceSuggestion:
      title: SourceSuggestion
      description: 'What one source suggests for a sentence in one layer: a label or null for each word.'
      type: object
      properties:
        source:
          type: string
        layer:
          type: string
        labels:
          type: array
          items:
            anyOf:
            - type: string
            - type: 'null'
      required:
      - source
      - layer
      - labels
    Span:
      type: object
      properties:
        start:
          type: integer
          minimum: 0
          maximum: 2147483648
          description: In code points of the request's `text`.
        end:
          type: integer
          minimum: 0
          maximum: 2147483648
          description: Exclusive.
        label:
          type: string
          minLength: 1
          maxLength: 500
          description: The entity's type.
          example: PERSON
      required:
      - end
      - label
      - start
    StoredFile:
      title: StoredFile
      type: object
      properties:
        id:
          type: string
        name:
          type: string
        size:
          type: integer
      required:
      - id
      - name
      - size
    StrategyOffering:
      title: StrategyOffering
      type: object
      properties:
        name:
          type: string
        title:
          type: string
        description:
          type: string
      required:
      - name
      - title
      - description
    SuggestFeaturesJob:
      type: object
      properties:
        model:
          type: string
          pattern: ^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$
          description: The model to work on.
          example: el
        kind:
          type: string
          enum:
          - suggest-features
          example: suggest-features
      required:
      - kind
      - model
      additionalProperties: false
    SuggestedSentence:
      type: object
      properties:
        id:
          type: string
          description: The sentence's id.
        labels:
          type: array
          minItems: 1
          maxItems: 2000
          description: A tag, a lemma or an arc for each word, or null.
          items:
            type:
            - string
            - 'null'
            minLength: 1
            maxLength: 500
            example: NOUN|Case=Acc
      required:
      - id
      - labels
      additionalProperties: false
    Suggestions:
      type: object
      properties:
        annotator:
          type: string
          minLength: 1
          maxLength: 100
          description: Who is labelling; it goes into the history.
          example: eleni
        source:
          type: string
          minLength: 1
          maxLength: 200
          description: Who or what made them. They replace its earlier ones.
          example: stanza
        layer:
          type: string
          minLength: 1
          maxLength: 40
          description: The main one by default.
          example: entities
        sentences:
          type: array
          minItems: 1
          maxItems: 500
          items:
            $ref: '#/components/schemas/SuggestedSentence'
      required:
      - sentences
      - source
      additionalProperties: false
    TagJob:
      type: object
      properties:
        format:
          type: string
          enum:
          - conllu
          - columns
          - text
          - html
          - jsonl
          - spans
          - csv
          - xlsx
          - parquet
          - vertical
          - slashed
          - webanno
          description: By default a signature, the file's ending or its header decides.
        encoding:
          type: string
          minLength: 1
          maxLength: 40
          description: UTF-8 by default.
          example: utf-8
        text_field:
          type: string
          minLength: 1
          maxLength: 100
          description: The field or column that holds a record's text.
          example: body
        id_field:
          type: string
          minLength: 1
          maxLength: 100
          description: The field or column that holds a record's id.
          example: id
        word_column:
          type: string
          minLength: 1
          maxLength: 100
          description: 'The column of a table''s words: its heading, or its number from 1.'
        tag_column:
          type: string
          minLength: 1
          maxLength: 100
          description: The column of their tags. It overrides the model's `column`.
        sheet:
          type: string
          minLength: 1
          maxLength: 100
          description: The name of an Excel workbook's sheet.
        main_text:
          type: boolean
          description: Keep only the main text of a web page.
        presegmented:
          type: boolean
          description: Whether each line of raw text is one sentence.
        as:
          type: string
          enum:
          - labels
          - suggestions
          description: 'What the file''s annotations are: labels by default. A tagger''s output is refused
            without it. Predictions that an export marks word by word are always suggestions.'
        skip_bad:
          type: boolean
          description: Pass over records that cannot be read, and name them.
        model:
          type: string
          pattern: ^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$
          description: The model to work on.
          example: el
        kind:
          type: string
          enum:
          - tag
          example: tag
        file:
          type: string
          minLength: 1
          maxLength: 64
          description: The id that POST /v1/files gave. Or send the job as a form with the file in it.
        text:
          type: string
          description: Raw text, in place of a file.
        version:
          description: A version's number or alias; `live` by default.
          type:
          - integer
          - string
          - 'null'
        documents:
          description: Texts with their ids, in place of a file.
          type:
          - array
          items:
            $ref: '#/components/schemas/JobText'
        output:
          type: string
          enum:
          - conllu
          - json
          - jsonl
          - parquet
          description: CoNLL-U by default.
        offsets:
          type: string
          enum:
          - code-points
          - utf-16
          description: What offsets count, in JSON and Parquet.
        fields:
          type: array
          minItems: 1
          maxItems: 200
          description: The fields that each word keeps, in JSON and Parquet.
          items:
            type: string
        layers:
          type: array
          minItems: 1
          maxItems: 26
          description: The layers to work out; all by default. They replace a file's own.
          items:
            type: string
            minLength: 1
            maxLength: 40
            description: A layer.
            example: entities
        placeholder_tree:
          type: boolean
          description: Where CoNLL-U would lack a tree or UPOS, make them up for UD's validator and scorer.
        replace_lemmas:
          type: boolean
          description: Also replace the lemmas that the file has.
        alternatives:
          type: integer
          minimum: 0
          maximum: 100
          description: Runner-up tags for each word, in JSON.
      required:
      - kind
      - model
      additionalProperties: false
    TagList:
      title: TagList
      description: The whole tag set, commonest first.
      type: object
      properties:
        tags:
          type: array
          items:
            $ref: '#/components/schemas/TagUse'
        all_of_ud:
          type: boolean
      required:
      - tags
      - all_of_ud
    TagReply:
      title: TagReply
      description: Has `documents` if the request had, and otherwise `sentences`.
      type: object
      properties:
        model:
          type: string
        version:
          type: integer
        generator:
          type: string
        sentences:
          type: array
          items:
            $ref: '#/components/schemas/TaggedSentence'
        documents:
          type: array
          items:
            $ref: '#/components/schemas/TaggedText'
        warnings:
          type: array
          items:
            type: string
      required:
      - model
      - version
    TagRequest:
      type: object
      properties:
        version:
          description: A version's number or alias; `live` by default.
          type:
          - integer
          - string
          - 'null'
        layers:
          type: array
          minItems: 1
          maxItems: 26
          description: The layers to work out; all by default. They replace those that a CoNLL-U body
            has.
          items:
            type: string
            minLength: 1
            maxLength: 40
            description: A layer.
            example: entities
        alternatives:
          type: integer
          minimum: 0
          maximum: 100
          description: Runner-up tags for each word; there are seven at most.
        neighbors:
          type: integer
          minimum: 0
          maximum: 100
          description: Training examples for each word. Needs the scope `annotate`.
        presegmented:
          type: boolean
          description: Whether each line of the text is one sentence.
        replace_lemmas:
          type: boolean
          description: Also replace the lemmas of a CoNLL-U body.
        placeholder_tree:
          type: boolean
          description: Where CoNLL-U would lack a tree or UPOS, make them up for UD's validator and scorer.
        offsets:
          type: string
          enum:
          - code-points
          - utf-16
          description: What the JSON's offsets count. JavaScript and Java use `utf-16`.
        output:
          type: string
          enum:
          - json
          - conllu
          description: '`conllu` is the same as `Accept: text/x-conllu`.'
        traffic:
          type: boolean
          description: With false, the text is neither counted towards drift nor collected.
        fields:
          type: array
          minItems: 1
          maxItems: 200
          description: The fields that each word keeps in the JSON. It lacks the others, even required
            ones.
          items:
            type: string
        text:
          type: string
          description: Raw text. Give this, `sentences` or `documents`.
        sentences:
          description: Sentences already cut into words.
          type: array
          items:
            type: array
            items:
              type: string
        documents:
          description: Several texts. Other fields of each come back as its `metadata`.
          type: array
          items:
            type: object
            properties:
              id:
                type:
                - string
                - integer
              text:
                type:
                - string
                - 'null'
            required:
            - id
            - text
      additionalProperties: false
    TagUse:
      title: TagUse
      type: object
      properties:
        tag:
          type: string
        count:
          type: integer
        declared:
          type: boolean
      required:
      - tag
      - count
      - declared
    TaggedSentence:
      title: TaggedSentence
      description: 'A sentence, with the mean uncertainty of its words.


        `spans` need a layer of entities, and `noun_phrases` the layer of syntax.'
      type: object
      properties:
        text:
          type: string
        start:
          type: integer
        end:
          type: integer
        uncertainty:
          type: number
        words:
          type: array
          items:
            $ref: '#/components/schemas/Word'
        spans:
          anyOf:
          - type: array
            items:
              $ref: '#/components/schemas/Entity'
          - type: 'null'
          default: null
        sent_id:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        foreign:
          type: boolean
          default: false
        noun_phrases:
          anyOf:
          - type: array
            items:
              $ref: '#/components/schemas/NounPhrase'
          - type: 'null'
          default: null
      required:
      - text
      - start
      - end
      - uncertainty
      - words
    TaggedText:
      title: TaggedText
      description: A text of a request, under the id that it was sent with. Offsets count in that text.
      type: object
      properties:
        id:
          anyOf:
          - type: string
          - type: integer
        sentences:
          type: array
          items:
            $ref: '#/components/schemas/TaggedSentence'
        metadata:
          type: object
      required:
      - id
      - sentences
    TaskPrediction:
      title: TaskPrediction
      type: object
      properties:
        model_version:
          type: string
        score:
          type: number
        result:
          type: array
          items:
            type: object
      required:
      - model_version
      - score
      - result
    TaskPredictions:
      title: TaskPredictions
      description: 'For each task, in order: its prediction, or an empty list.'
      type: object
      properties:
        results:
          type: array
          items:
            anyOf:
            - type: array
              items:
                $ref: '#/components/schemas/TaskPrediction'
            - $ref: '#/components/schemas/TaskPrediction'
      required:
      - results
    TeachJob:
      type: object
      properties:
        model:
          type: string
          pattern: ^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$
          description: The model to work on.
          example: el
        kind:
          type: string
          enum:
          - teach
          example: teach
        teacher:
          type: string
          pattern: ^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$
          description: A model to learn from. By default a pretrained one is trained.
          example: xlmr
        encoder:
          type: string
          minLength: 1
          maxLength: 200
          description: The encoder of that pretrained model.
        words:
          type: integer
          minimum: 1000
          maximum: 2000000
          description: How much of the pool is tagged; 1,000,000 by default.
        promote:
          type: string
          enum:
          - unless-worse
          - always
          - never
          description: Whether the version goes live.
      required:
      - kind
      - model
      additionalProperties: false
    TokenList:
      title: TokenList
      type: object
      properties:
        tokens:
          type: array
          items:
            $ref: '#/components/schemas/AccessToken'
        next:
          anyOf:
          - type: integer
          - type: 'null'
      required:
      - tokens
      - next
    TokenRequest:
      type: object
      properties:
        name:
          type: string
          pattern: ^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$
          description: Who or what holds it.
          example: eleni
        scope:
          type: string
          enum:
          - tag
          - annotate
          - admin
          description: Each includes those before it.
        model:
          type:
          - string
          - 'null'
          pattern: ^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$
          description: Limits the token to one model.
          example: el
      required:
      - name
      - scope
      additionalProperties: false
    TrainJob:
      type: object
      properties:
        model:
          type: string
          pattern: ^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$
          description: The model to work on.
          example: el
        kind:
          type: string
          enum:
          - train
          example: train
        seed:
          type: integer
          minimum: 0
          maximum: 4294967295
          description: The model's own by default.
        promote:
          type: string
          enum:
          - unless-worse
          - always
          - never
          description: Whether the version goes live.
        teacher:
          type: string
          pattern: ^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$
          description: A model whose guesses on unlabelled words train the encoder.
          example: xlmr
        use_upload:
          type: boolean
          description: With false, it builds on no uploaded version.
      required:
      - kind
      - model
      additionalProperties: false
    UDPipeModels:
      title: UDPipeModels
      type: object
      properties:
        models:
          type: object
          additionalProperties:
            type: array
            items:
              type: string
        default_model:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - models
      - default_model
    UDPipeResult:
      title: UDPipeResult
      type: object
      properties:
        model:
          type: string
        acknowledgements:
          type: array
          items:
            type: string
        result:
          type: string
      required:
      - model
      - acknowledgements
      - result
    Unplaced:
      title: Unplaced
      description: A span that gave no label, or only part of one.
      type: object
      properties:
        where:
          type: string
        start:
          type: integer
        end:
          type: integer
        text:
          type: string
        reason:
          type: string
      required:
      - where
      - start
      - end
      - text
      - reason
    Usage:
      title: Usage
      description: Bytes in Redis. The first three share `quota`; `tagging` may take as much again.
      type: object
      properties:
        corpus:
          type: integer
        versions:
          type: integer
        jobs:
          type: integer
        tagging:
          type: integer
        quota:
          type: integer
      required:
      - corpus
      - versions
      - jobs
      - tagging
      - quota
    ValueDistance:
      title: ValueDistance
      description: A distance between two values of one feature, in place of the metric's.
      type: object
      properties:
        feature:
          $ref: '#/components/schemas/Feature'
        values:
          type: array
          minItems: 2
          maxItems: 2
          items:
            type: string
        distance:
          type: number
          minimum: 0
          maximum: 1
      required:
      - feature
      - values
      - distance
      additionalProperties: false
    VersionDetails:
      title: VersionDetails
      description: 'A version: the encoder and memory of `refit`, and so many `amendments` from answers.'
      type: object
      properties:
        version:
          type: integer
        kind:
          enum:
          - answers
          - patterns
          - refit
        refit:
          type: integer
        origin:
          enum:
          - automatic
          - train
          - upload
        aliases:
          type: array
          items:
            type: string
        move:
          enum:
          - live
          - promotion
          - rollback
        created:
          type: string
        revision:
          type: integer
        amendments:
          type: integer
        examples:
          type: integer
        tags:
          type: integer
        layers:
          type: array
          items:
            type: string
        patterns:
          type: object
          additionalProperties:
            type: integer
        sha256:
          anyOf:
          - type: string
          - type: 'null'
        refit_sha256:
          type: string
        size:
          type: integer
        scores:
          $ref: '#/components/schemas/ReportedScores'
        settings:
          $ref: '#/components/schemas/Settings'
      required:
      - version
      - kind
      - refit
      - origin
      - aliases
      - move
      - created
      - revision
      - amendments
      - examples
      - tags
      - layers
      - patterns
      - sha256
      - refit_sha256
      - size
      - scores
      - settings
    VersionList:
      title: VersionList
      type: object
      properties:
        versions:
          type: array
          items:
            $ref: '#/components/schemas/VersionDetails'
        aliases:
          type: object
          additionalProperties:
            type: integer
        next:
          anyOf:
          - type: integer
          - type: 'null'
      required:
      - versions
      - aliases
      - next
    WebhookList:
      title: WebhookList
      type: object
      properties:
        webhooks:
          type: array
          items:
            $ref: '#/components/schemas/WebhookStatus'
        next:
          anyOf:
          - type: integer
          - type: 'null'
      required:
      - webhooks
      - next
    WebhookRequest:
      type: object
      properties:
        url:
          type: string
          minLength: 1
          maxLength: 2000
          description: Its host must be in GEITON_WEBHOOK_HOSTS.
          example: https://ci.example.org/hook
        events:
          type: array
          minItems: 1
          maxItems: 10
          description: All by default.
          items:
            type: string
            enum:
            - job.finished
            - version.live
            - requests.waiting
            description: An event.
        model:
          type:
          - string
          - 'null'
          default: null
          pattern: ^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$
          description: Only this model's events.
          example: el
      required:
      - url
      additionalProperties: false
    WebhookStatus:
      title: WebhookStatus
      type: object
      properties:
        id:
          type: string
        url:
          type: string
        events:
          type: array
          items:
            enum:
            - job.finished
            - requests.waiting
            - version.live
        model:
          anyOf:
          - type: string
          - type: 'null'
        created:
          type: string
        secret:
          anyOf:
          - type: string
          - type: 'null'
        delivered:
          anyOf:
          - type: string
          - type: 'null'
        error:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - id
      - url
      - events
      - model
      - created
      - secret
      - delivered
      - error
    Word:
      title: Word
      description: 'A tagged word. The text from `start` to `end` is its `token` if it has one, else `form`.


        A form lacks any leftover HTML, and any line break inside the word.


        The fields from `tag` to `decided_by` are of the main layer. Every other layer of tags has the

        five fields that `xpos` has, under its own name. Those of a layer that the model lacks, or

        that was not asked for, are None or empty. `geiton.TaggedWord` is the same class.'
      type: object
      properties:
        form:
          type: string
        start:
          type: integer
        end:
          type: integer
        tag:
          type: string
        upos:
          anyOf:
          - type: string
          - type: 'null'
        feats:
          type: object
          additionalProperties:
            type: string
        confidence:
          type: number
        uncertainty:
          type: number
        known:
          type: boolean
        token:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        alternatives:
          type: array
          items:
            $ref: '#/components/schemas/Alternative'
          default: []
        neighbors:
          type: array
          items:
            $ref: '#/components/schemas/Neighbor'
          default: []
        decided_by:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        foreign:
          type: boolean
          default: false
        lemma:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        lemma_confidence:
          anyOf:
          - type: number
          - type: 'null'
          default: null
        lemma_neighbors:
          type: array
          items:
            $ref: '#/components/schemas/LemmaNeighbor'
          default: []
        xpos:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        xpos_confidence:
          anyOf:
          - type: number
          - type: 'null'
          default: null
        xpos_alternatives:
          type: array
          items:
            $ref: '#/components/schemas/Alternative'
          default: []
        xpos_neighbors:
          type: array
          items:
            $ref: '#/components/schemas/Neighbor'
          default: []
        xpos_decided_by:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        entity:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        entity_confidence:
          anyOf:
          - type: number
          - type: 'null'
          default: null
        entity_alternatives:
          type: array
          items:
            $ref: '#/components/schemas/Alternative'
          default: []
        entity_neighbors:
          type: array
          items:
            $ref: '#/components/schemas/Neighbor'
          default: []
        entity_decided_by:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        head:
          anyOf:
          - type: integer
          - type: 'null'
          default: null
        deprel:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        syntax_confidence:
          anyOf:
          - type: number
          - type: 'null'
          default: null
        syntax_alternatives:
          type: array
          items:
            $ref: '#/components/schemas/Alternative'
          default: []
        syntax_neighbors:
          type: array
          items:
            $ref: '#/components/schemas/ArcNeighbor'
          default: []
        syntax_decided_by:
          anyOf:
          - type: string
          - type: 'null'
          default: null
        parts:
          type: array
          items:
            $ref: '#/components/schemas/Word'
          default: []
      required:
      - form
      - start
      - end
      - tag
      - upos
      - feats
      - confidence
      - uncertainty
      - known
    WordEdit:
      title: WordEdit
      description: One word's label in one layer, before and after a change.
      type: object
      properties:
        sentence:
          type: string
        sent_id:
          anyOf:
          - type: string
          - type: 'null'
        text:
          type: string
        word:
          type: integer
        form:
          type: string
        layer:
          type: string
        field:
          type: string
        old:
          anyOf:
          - type: string
          - type: 'null'
        new:
          anyOf:
          - type: string
          - type: 'null'
      required:
      - sentence
      - sent_id
      - text
      - word
      - form
      - layer
      - field
      - old
      - new
    WordLabel:
      type: object
      properties:
        head:
          type: integer
          minimum: 0
          maximum: 2000
          description: Its head, counted from 1; 0 is the root. By default the stored one.
        deprel:
          type: string
          minLength: 1
          maxLength: 100
          description: Its relation to its head. By default the stored one.
          example: nsubj
        word:
          type: integer
          minimum: 0
          maximum: 2000
          description: The word's index.
        tag:
          type:
          - string
          - 'null'
          minLength: 1
          maxLength: 500
          example: NOUN|Case=Acc
        layer:
          type: string
          minLength: 1
          maxLength: 40
          description: 'The layer of `tag` and `was`: by default the main one, or syntax for an arc without
            `tag`.'
          example: entities
        lemma:
          type:
          - string
          - 'null'
        was:
          type:
          - string
          - 'null'
          description: The tag that you saw; refused if stale.
        was_lemma:
          type:
          - string
          - 'null'
          description: The lemma that you saw.
      required:
      - word
      additionalProperties: false
    WordMerge:
      type: object
      properties:
        annotator:
          type: string
          minLength: 1
          maxLength: 100
          description: Who is labelling; it goes into the history.
          example: eleni
        dry_run:
          type: boolean
          default: false
          description: Name what would be lost, and change nothing.
        confirm:
          type: boolean
          default: false
          description: Join sentences although they are in two documents.
        word:
          type: integer
          minimum: 0
          maximum: 2000
          description: The first word to merge.
        count:
          type: integer
          default: 2
          minimum: 2
          maximum: 2000
          description: How many words become one.
      required:
      - word
      additionalProperties: false
    WordSplit:
      type: object
      properties:
        annotator:
          type: string
          minLength: 1
          maxLength: 100
          description: Who is labelling; it goes into the history.
          example: eleni
        dry_run:
          type: boolean
          default: false
          description: Name what would be lost, and change nothing.
        confirm:
          type: boolean
          default: false
          description: Join sentences although they are in two documents.
        word:
          type: integer
          minimum: 0
          maximum: 2000
          description: The word to split.
        forms:
          type: array
          minItems: 2
          maxItems: 2000
          description: The words that it becomes.
          items:
            type: string
        multiword:
          type: boolean
          default: false
          description: Whether they stay one token, as σ and την in στην.
      required:
      - forms
      - word
      additionalProperties: false
    WordSuggestion:
      title: WordSuggestion
      description: What the live version would give a word. `tag` is of the layer that was asked for.
      type: object
      properties:
        tag:
          type: string
        lemma:
          anyOf:
          - type: string
          - type: 'null'
        confidence:
          type: number
        decided_by:
          anyOf:
          - type: string
          - type: 'null'
          default: null
      required:
      - tag
      - lemma
      - confidence
  responses:
    Problem:
      description: An error. 429 and 503 come with Retry-After.
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
  securitySchemes:
    token:
      type: http
      scheme: bearer
security:
- token: []
- {}
