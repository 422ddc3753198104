// The API's replies as global types. Only the type checker reads this file.
// "#openapi" is generated from openapi.yaml by `npm run types`.

declare namespace Api {
  type Schemas = import("#openapi").components["schemas"];
  type Routes = import("#openapi").paths;

  // Schemas under the names that the page uses.

  type Caller = Schemas["AccessToken"];
  type Scope = Caller["scope"];
  type Capabilities = Schemas["Capabilities"];
  type Offering = Schemas["Offering"];
  type Layer = Schemas["LayerDetails"];
  type Word = Schemas["Word"];
  type TaggedSentence = Schemas["TaggedSentence"];
  type CorpusWord = Schemas["CorpusWord"];
  type CorpusSentence = Schemas["CorpusSentence"];
  type SentenceList = Schemas["SentenceList"];
  type Document = Schemas["DocumentSummary"];
  type Change = Schemas["ChangeSummary"];
  type WordEdit = Schemas["WordEdit"];
  /** The fields of a word that the page can edit. */
  type Field = "tag" | "lemma";
  type Label = Schemas["PlacedLabel"];
  type LabelEvent = Schemas["LabelEvent"];
  type LabelRequest = Schemas["LabelRequest"];
  type Answer = Omit<Schemas["Answer"], "annotator">;
  type TagUse = Schemas["TagUse"];
  type Measurement = Schemas["Measurement"];
  type Job = Schemas["JobStatus"];

  // The schema marks fields that have a default as optional, but replies always include these.

  type Complete<T, Keys extends keyof T> = Omit<T, Keys> & Required<Pick<T, Keys>>;
  type Model = Complete<
    Schemas["ModelDetails"],
    "language" | "task" | "engine" | "extra_features"
  > & {
    loop: Required<Schemas["LoopSettings"]>;
  };
  type Task = Model["task"];
  type Scores = Required<Schemas["Scores"]>;
  type Version = Schemas["VersionDetails"] & { scores: Scores };
  /** The reply for a text or a list of sentences. The page never tags `documents`. */
  type Tagged = Complete<Schemas["TagReply"], "sentences">;

  type Completed<T> = T extends Schemas["ModelDetails"]
    ? Model
    : T extends Schemas["VersionDetails"]
      ? Version
      : T extends Schemas["VersionList"]
        ? Omit<T, "versions"> & { versions: Version[] }
        : T extends Schemas["TagReply"]
          ? Tagged
          : T;

  // The reply's type follows from the method and the path.

  type Method = "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  type Query = Record<string, string | string[] | number | boolean | null | undefined>;

  /** Whether a path fits a route, segment by segment. `{name}` in the route fits any segment. */
  type Fits<Path, Route> = Route extends `${infer First}/${infer Rest}`
    ? Path extends `${infer PathFirst}/${infer PathRest}`
      ? Fits<PathFirst, First> extends true
        ? Fits<PathRest, Rest>
        : false
      : false
    : Path extends `${string}/${string}`
      ? false
      : Route extends `{${string}}` | Path
        ? true
        : false;

  /** The operation for a path under /v1/, or `never` if there is none. */
  type Operation<M extends Method, Path extends string> = Path extends unknown
    ? {
        [Route in keyof Routes]: Fits<`/v1/${Path}`, Route> extends true
          ? NonNullable<Routes[Route][Lowercase<M>]>
          : never;
      }[keyof Routes]
    : never;

  type Json<Response> = Response extends { content: { "application/json": infer T } } ? T : never;
  type Success<O> = O extends { responses: infer R } ? Json<R[keyof R & (200 | 201 | 202)]> : never;
  type Reply<M extends Method, Path extends string> = Completed<Success<Operation<M, Path>>>;

  /** `Given` if the API has this method and path. Otherwise a message that no argument fits. */
  type Known<M extends Method, Path extends string, Given = Path> = [Missing<M, Path>] extends [
    never,
  ]
    ? Given
    : `openapi.yaml has no ${M} /v1/${Missing<M, Path>}`;
  type Missing<M extends Method, Path extends string> = Path extends unknown
    ? [Operation<M, Path>] extends [never]
      ? Path
      : never
    : never;

  type ModelPath<Rest extends string> = Rest extends ""
    ? `models/${string}`
    : `models/${string}/${Rest}`;

  // openapi.yaml does not describe the results of jobs. These are the fields that the page reads;
  // each type names the Python class that it must match.

  interface Results {
    /** `ImportReport` */
    import: ImportReport;
    /** `Evaluation`, with three fields that the job adds. */
    evaluate: Evaluation & { version: number; on: string; trained_on: number };
    /** `FeatureReport` */
    "suggest-features": FeatureReport;
    /** `TrainResult` */
    train: { version: number; live: boolean; reason: string; examples: number; scores: Scores };
    teach: Results["train"];
    base: Results["train"];
    /** `Selected` */
    select: { queued: number };
    /** `Audited` */
    audit: { queued: number };
    /** `Diff` */
    diff: {
      versions: [number, number];
      layers: Record<string, LayerDiff>;
      tokenization: { sentences: number; changed: number; changes: { words: string[][] }[] };
      notes: string[];
    };
    download: unknown;
    /** `Erasure` */
    erase: { sentences: number; uploads: number; versions: number[]; warnings: string[] };
  }

  type JobKind = keyof Results;
  type Succeeded<Kind extends JobKind> = { result: Results[Kind]; finished: string };

  type LayerDiff = {
    metric: Scores["metric"];
    on: string | null;
    words: number;
    scores: (number | null)[];
    gap: number | null;
    beyond_noise: boolean | null;
    compared: Record<string, number>;
    changed: number;
    fixed: number;
    broken: number;
    changes: ChangedWord[];
  };
  type ChangedWord = {
    form: string;
    before: string;
    word: string;
    after: string;
    values: [string, string];
    heads: (string | null)[] | null;
    label: string | null;
    outcome: "fixed" | "broken" | "right" | "wrong" | null;
    seen_by: number[];
  };

  type ImportReport = {
    sentences: number;
    words: number;
    labelled: number;
    lemmas: number;
    layers: Record<string, number>;
    suggestions: Record<string, number>;
    suggested: number;
    documents: number;
    added: number;
    joined: number;
    enriched: number;
    duplicates: number;
    conflicts: number;
    test_overlap: number;
    skipped: number;
    upload: number | null;
    task: string | null;
    task_set: boolean;
    warnings: string[];
    files: { format: string }[];
    sample: { forms: string[]; tags: (string | null)[]; suggestions?: (string | null)[] }[];
  };

  type Share = { words: number; accuracy: number | null };
  type SpanScore = { gold: number; precision: number; recall: number; f1: number };

  type Evaluation = {
    /** Absent from a result that an earlier release stored. */
    layer?: string;
    sentences: number;
    words: number;
    accuracy: number;
    upos: number | null;
    features: number | null;
    attributes: Record<string, Share>;
    known: Share | null;
    unknown: Share | null;
    lemmas: Share | null;
    confusions: { gold: string; predicted: string; count: number; examples: string[] }[];
    matrix: Record<string, Record<string, number>>;
    spans: SpanScore | null;
    spans_by_label: Record<string, SpanScore>;
    uas: number | null;
    las: number | null;
    /** Absent from a result that an earlier release stored. */
    layers?: Partial<Record<string, Evaluation>>;
    seen: number;
    unseen: Evaluation | null;
  };

  /** A `Neighbor`, an `ArcNeighbor`, or a feature study's `WordInContext`. */
  type Example = Omit<Schemas["Neighbor"], "distance"> & {
    head?: number | null;
    predicted?: string | null;
  };

  type FeatureChange = {
    feature: Schemas["Feature"];
    name: string;
    gain: number;
    fixed: number;
    broken: number;
    examples: Example[];
  };

  type FeatureReport = {
    words: number;
    accuracy: number | null;
    engine: string;
    confusions: { tag: string; predicted: string; count: number; examples: Example[] }[];
    indistinguishable: { examples: Example[] }[];
    suggestions: FeatureChange[];
    unconfirmed: FeatureChange[];
    removable: FeatureChange[];
    word_lists: FeatureChange[];
  };
}
