//! Every error code, with its status and whether a retry is safe. `docs/errors.md` is generated from this table.

use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Serialize};

use super::ErrorKind;

/// Whether the same request may be sent again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retry {
    /// It would fail again.
    No,
    /// Nothing changed, and it may pass later.
    Yes,
    /// Someone else wrote first. Read what they wrote, then decide.
    AfterReading,
    /// A write may have landed, so only a retry with the same idempotency key is safe.
    SameKey,
}

/// One line of the table.
pub struct CodeRow {
    pub group: &'static str,
    pub code: Code,
    pub retry: Retry,
    pub meaning: &'static str,
}

macro_rules! codes {
    ($($group:literal { $($variant:ident = $text:literal, $kind:ident, $retry:ident, $meaning:literal;)* })*) => {
        /// What went wrong. On the wire it is a stable text, on which programs may match.
        #[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(from = "String", into = "String")]
        pub enum Code {
            $($(#[doc = $meaning] $variant,)*)*
            /// A code from a newer daemon than this client.
            Unknown(Box<str>),
        }

        impl Code {
            pub const TABLE: &[CodeRow] =
                &[$($(CodeRow { group: $group, code: Self::$variant, retry: Retry::$retry, meaning: $meaning },)*)*];

            pub fn as_str(&self) -> &str {
                match self {
                    $($(Self::$variant => $text,)*)*
                    Self::Unknown(text) => text,
                }
            }

            pub fn kind(&self) -> ErrorKind {
                match self {
                    $($(Self::$variant => ErrorKind::$kind,)*)*
                    Self::Unknown(_) => ErrorKind::Refused,
                }
            }
        }
    };
}

codes! {
    "Requests" {
        InvalidJson = "invalid_json", Malformed, No, "The body is not JSON";
        IncompleteBody = "incomplete_body", Malformed, No, "The body ended early, or came too slowly";
        InvalidHeader = "invalid_header", Malformed, No, "A header cannot be read";
        InvalidPath = "invalid_path", Malformed, No, "The path cannot be read";
        WrongMethod = "wrong_method", Malformed, No, "The route does not take this method; sent with status 405";
        TlsRequired = "tls_required", Malformed, No, "The port serves HTTPS";
        NoRoute = "no_route", NotFound, No, "There is no such route";
        InvalidField = "invalid_field", Refused, No, "A field is missing, unknown or wrong";
        InvalidQuery = "invalid_query", Refused, No, "A query parameter is missing, unknown or wrong";
        InvalidName = "invalid_name", Refused, No, "Not a valid name";
        InvalidLabel = "invalid_label", Refused, No, "Not a valid label";
        InvalidReference = "invalid_reference", Refused, No, "Not a valid reference";
        InvalidScope = "invalid_scope", Refused, No, "Not a valid scope";
        InvalidPattern = "invalid_pattern", Refused, No, "A pattern is malformed, or nothing can match it";
        InvalidTime = "invalid_time", Refused, No, "Not an RFC 3339 time";
        InvalidCursor = "invalid_cursor", Refused, No, "Not a cursor that a page gave";
        InvalidFilter = "invalid_filter", Refused, No, "A Langfuse filter that is not supported";
        IntegerTooLarge = "integer_too_large", Refused, No, "An integer has over 64 bits";
        TooDeep = "too_deep", Refused, No, "JSON or a template is nested past the limit";
        TooMany = "too_many", Refused, No, "A count is past its limit";
        TooLarge = "too_large", TooLarge, No, "A size is past its limit";
        AnswerFull = "answer_full", TooLarge, Yes, "This item did not fit in the answer; ask for it apart";
        IdempotencyKeyReused = "idempotency_key_reused", Refused, No, "The idempotency key was used for another request";
        PromptsOnly = "prompts_only", Refused, No, "Langfuse's traces and scores are not stored";
    }
    "Tokens and rights" {
        MissingToken = "missing_token", Unauthenticated, No, "No token was sent";
        UnknownToken = "unknown_token", Unauthenticated, No, "The token or session is not known";
        TokenRevoked = "token_revoked", Unauthenticated, No, "The token was revoked";
        TokenExpired = "token_expired", Unauthenticated, No, "The token has expired";
        SessionExpired = "session_expired", Unauthenticated, No, "The session has expired";
        UnknownCode = "unknown_code", Unauthenticated, No, "The sign-in code was used, or has expired";
        Forbidden = "forbidden", Forbidden, No, "The token lacks a right";
        AwaitsApproval = "awaits_approval", Forbidden, No, "A write through the Langfuse routes became a proposal";
        InvalidToken = "invalid_token", Refused, No, "The token to create is not valid";
        TokenNotFound = "token_not_found", NotFound, No, "There is no such token";
        TokenExists = "token_exists", Conflict, No, "The secret belongs to another token";
        TokenAlreadyCreated = "token_already_created", Conflict, No, "A retry of a request that created a token, whose secret is shown once";
    }
    "Prompts, versions and labels" {
        PromptNotFound = "prompt_not_found", NotFound, No, "There is no such prompt";
        LayerNotFound = "layer_not_found", NotFound, No, "The prompt has no layer at that scope";
        VersionNotFound = "version_not_found", NotFound, No, "There is no such version";
        LabelNotFound = "label_not_found", NotFound, No, "The label is not set; 422 when it is to become the default";
        RevisionNotFound = "revision_not_found", NotFound, No, "There is no such revision";
        Archived = "archived", NotFound, No, "The prompt is archived; 422 for a save";
        Erased = "erased", NotFound, No, "The text or scope was erased; 422 for a promotion";
        OtherHistory = "other_history", Conflict, No, "The cursor or receipt is not of this log";
        InvalidReceipt = "invalid_receipt", Refused, No, "Not a receipt, or not all of one";
        NameTaken = "name_taken", Conflict, No, "Another prompt has the name";
        StaleVersion = "stale_version", Conflict, AfterReading, "The newest version is not the expected one";
        StaleLabel = "stale_label", Conflict, AfterReading, "The label is not where it was expected";
        LostRace = "lost_race", Conflict, Yes, "Other writes kept changing what this one builds on";


        DuplicateMove = "duplicate_move", Refused, No, "One write moves a label twice";
        InvalidSplit = "invalid_split", Refused, No, "The shares do not add up to 100";
        NothingToRollBack = "nothing_to_roll_back", Refused, No, "The label has no earlier position";
        NothingToRevert = "nothing_to_revert", Refused, No, "The commit changed nothing that can be taken back";
        NotRevertible = "not_revertible", Refused, No, "The commit did something that cannot be taken back";
        StaleRevert = "stale_revert", Conflict, AfterReading, "What the commit changed has changed again";
        InUse = "in_use", Conflict, No, "Something still needs it; 422 for a prompt or text";
        InvalidErasure = "invalid_erasure", Refused, No, "The request does not say what to erase, or repeats it";
    }
    "Content" {
        InvalidContent = "invalid_content", Refused, No, "The content breaks a rule of its own";
        DuplicateSection = "duplicate_section", Refused, No, "Two sections have one name";
        WrongKind = "wrong_kind", Refused, No, "A prompt or model is generative where a decision is needed, or the reverse";
        WrongType = "wrong_type", Refused, No, "A value, or a Langfuse prompt, has the wrong type";
        UndeclaredVariable = "undeclared_variable", Refused, No, "A template uses a variable that is not declared";
        VariableInUse = "variable_in_use", Refused, No, "A declaration is removed while a template uses it";
        NewVariable = "new_variable", Refused, No, "An included prompt would need a variable that callers do not send";
        MissingInclude = "missing_include", Refused, No, "The target of an include or `extends` does not resolve";
        InvalidInclude = "invalid_include", Refused, No, "The target cannot be included";
        BrokenInclude = "broken_include", Refused, No, "A prompt that is included or extended cannot be served";
        IncludeCycle = "include_cycle", Refused, No, "Prompts would include or extend each other";
        IncludeTooDeep = "include_too_deep", Refused, No, "Includes are nested past the limit";
        NoBase = "no_base", Refused, No, "A layer has no prompt to override";
        InvalidLayer = "invalid_layer", Refused, No, "A layer holds something other than overrides";
        OverrideClosed = "override_closed", Refused, No, "The base does not open that part to this level";
        OverrideUnknown = "override_unknown", Refused, No, "The base lacks the part";
        LayerStranded = "layer_stranded", Refused, No, "A layer lacks the new default label, and would stop applying";
        ToolNameClash = "tool_name_clash", Refused, No, "After renames, two tools have one name";
        SectionNotFound = "section_not_found", NotFound, No, "There is no such section";
        SectionExists = "section_exists", Conflict, No, "A section has that name";
        SectionInherited = "section_inherited", Refused, No, "An inherited section cannot be removed or renamed";
        SettingNotFound = "setting_not_found", NotFound, No, "There is no such setting";
        ToolNotFound = "tool_not_found", NotFound, No, "There is no such tool";
        NotPortable = "not_portable", Refused, No, "Langfuse's SDKs cannot compile the prompt";
    }
    "Rendering" {
        TemplateSyntax = "template_syntax", Refused, No, "A template does not parse";
        TemplateError = "template_error", Refused, No, "A template failed";
        Unsupported = "unsupported", Refused, No, "A template uses what promptd cannot match Jinja2 on";
        UnknownFilter = "unknown_filter", Refused, No, "There is no such filter";
        UnknownTest = "unknown_test", Refused, No, "There is no such test";
        UnknownRole = "unknown_role", Refused, No, "A `body` names an unknown role";
        MissingVariable = "missing_variable", Refused, No, "A required variable was not sent";
        UndefinedVariable = "undefined_variable", Refused, No, "A template prints a value that is missing";
        UnresolvedPlaceholder = "unresolved_placeholder", Refused, No, "With `strict`, a placeholder has no value";
        WorkflowReference = "workflow_reference", Refused, No, "A reference to a workflow variable does not resolve";
        InvalidSummary = "invalid_summary", Refused, No, "The summary does not fit the history";
        InvalidRequest = "invalid_request", Refused, No, "The prompt cannot be put in that `format`";
        TooMuchWork = "too_much_work", Refused, No, "The render is past its work limit";
        OutputTooLarge = "output_too_large", Refused, No, "The output is past its size limit";
        TimeLimit = "time_limit", Refused, No, "A template ran past the worker's time limit";
        MemoryLimit = "memory_limit", Refused, No, "A template needs more than the worker's memory limit";
        WorkerFailed = "worker_failed", Refused, No, "The worker crashed or was killed";
        NoWorker = "no_worker", Unavailable, Yes, "No worker could be started";
        ProjectNotFound = "project_not_found", NotFound, No, "There is no such project";
    }
    "Policies" {
        InvalidPolicy = "invalid_policy", Refused, No, "A policy needs names, labels and a rule";
        LabelLocked = "label_locked", Refused, No, "A policy locks a label whose answer would change";
        EvaluationNeeded = "evaluation_needed", Refused, No, "A policy asks for a passing evaluation";
        ProposalNotFound = "proposal_not_found", NotFound, No, "There is no such proposal";
        ProposalClosed = "proposal_closed", Conflict, No, "The proposal was approved or rejected already";
        StaleProposal = "stale_proposal", Conflict, No, "What was reviewed has changed; propose again";
    }
    "Files" {
        InvalidEncoding = "invalid_encoding", Refused, No, "The file is not UTF-8";
        InvalidYaml = "invalid_yaml", Refused, No, "The YAML does not parse";
        InvalidFrontMatter = "invalid_front_matter", Refused, No, "The front matter does not parse";
        InvalidCsv = "invalid_csv", Refused, No, "The CSV does not parse";
        EmptyFile = "empty_file", Refused, No, "The file is empty";
        UnreadableFile = "unreadable_file", Refused, No, "The file cannot be read";
        FileInUse = "file_in_use", Refused, Yes, "The file is still being written";
        FileRefused = "file_refused", Refused, No, "A watched file was refused, for a cause that the token may not read";
        DuplicatePrompt = "duplicate_prompt", Refused, No, "Two files give one prompt";
        MergeConflict = "merge_conflict", Conflict, No, "The file and the registry changed the same thing";
        PartNotFound = "part_not_found", NotFound, No, "A part of a push has expired, or was used";
        NotExportable = "not_exportable", Refused, No, "No file form can hold the version";
    }
    "Models and webhooks" {
        DocumentNotFound = "document_not_found", NotFound, No, "There is no such project, policy, provider, model, setting or webhook";
        UnknownProvider = "unknown_provider", Refused, No, "There is no such provider";
        UnknownModel = "unknown_model", Refused, No, "The catalogue lacks the model";
        ProviderDisabled = "provider_disabled", Refused, No, "The provider is disabled";
        ModelDisabled = "model_disabled", Refused, No, "The model is disabled";
        NoModel = "no_model", Refused, No, "The version names no model to run on";
        NoMessages = "no_messages", Refused, No, "The prompt renders no message to answer";
        NoQuestions = "no_questions", Refused, No, "The decision has no questions";
        NoKey = "no_key", Conflict, No, "The provider has no key";
        KeyNeeded = "key_needed", Refused, No, "A new address or driver needs the key again";
        KeyUnreadable = "key_unreadable", Conflict, No, "A secret was sealed under another key file";
        KeyNotShared = "key_not_shared", Refused, No, "Not every node could open the secret";
        ProviderUnreachable = "provider_unreachable", Provider, Yes, "The provider cannot be reached";
        ProviderTimeout = "provider_timeout", Provider, Yes, "The provider took too long";
        ProviderRateLimited = "provider_rate_limited", Provider, Yes, "The provider answered 429";
        ProviderDenied = "provider_denied", Provider, No, "The provider does not accept the key";
        ProviderRedirect = "provider_redirect", Provider, No, "The provider answered with a redirect, which is never followed";
        ProviderError = "provider_error", Provider, No, "The provider reported an error";
        ModelRefused = "model_refused", Provider, No, "The model refused to answer";
        ReplyCutOff = "reply_cut_off", Provider, No, "The reply ended early";
        ReplyEmpty = "reply_empty", Provider, No, "The reply has no text";
        ReplyMalformed = "reply_malformed", Provider, No, "The reply cannot be read";
        ReplyTooLarge = "reply_too_large", Provider, No, "The reply is past its size limit";
        InvalidWebhook = "invalid_webhook", Refused, No, "A webhook's setting is not valid";
        WebhookFailed = "webhook_failed", Unavailable, Yes, "In `status`: a delivery failed";
        WebhookGone = "webhook_gone", Refused, No, "In `status`: the endpoint answered 410";
    }
    "The daemon and the cluster" {
        Busy = "busy", Busy, Yes, "Too much is waiting";
        Overloaded = "overloaded", Unavailable, Yes, "There are too many connections";
        NotReady = "not_ready", Unavailable, Yes, "The node is joining its cluster";
        Behind = "behind", Unavailable, Yes, "The node lacks the revision that was asked for";
        CutOff = "cut_off", Unavailable, Yes, "The node is cut off from its cluster, and serves only labelled prompts";
        ClusterStarting = "cluster_starting", Unavailable, Yes, "The cluster has not formed yet";
        ClusterUnavailable = "cluster_unavailable", Unavailable, SameKey, "The cluster's stream cannot be used";
        OutcomeUnknown = "outcome_unknown", Unavailable, SameKey, "The stream did not say whether it stored the write";
        StorageFailed = "storage_failed", Unavailable, SameKey, "The disk failed";
        Stopping = "stopping", Unavailable, SameKey, "The daemon is stopping";
        UnfitStream = "unfit_stream", Unavailable, No, "The stream's settings are unsafe, so the node has halted";
        HistoryDiffers = "history_differs", Unavailable, No, "The stream has another history, so the node has halted";
        Corrupt = "corrupt", Corrupt, No, "Stored data is damaged";
    }
    "Only in clients and the command line" {
        Unreachable = "unreachable", Unavailable, SameKey, "The daemon cannot be reached";
        TimedOut = "timed_out", Unavailable, SameKey, "The daemon did not answer in time";
        UnexpectedAnswer = "unexpected_answer", Unavailable, SameKey, "Something other than promptd answered";
        NeedsWorker = "needs_worker", Refused, No, "Only the daemon's workers may render the template";
        Closed = "closed", Refused, No, "The client is closed";
        Forked = "forked", Refused, No, "The turn began before a fork";
        NoRuntime = "no_runtime", Unavailable, No, "The client cannot start its threads";
        InvalidArgument = "invalid_argument", Malformed, No, "An argument cannot be read";
        InvalidSetting = "invalid_setting", Malformed, No, "A flag or environment variable cannot be used";
        CannotListen = "cannot_listen", Unavailable, No, "The address cannot be listened on";
        CannotWrite = "cannot_write", Refused, No, "A file cannot be written";
        NoData = "no_data", NotFound, No, "Not a data folder";
        FolderInUse = "folder_in_use", Conflict, No, "Another daemon has the data folder";
        FolderNotEmpty = "folder_not_empty", Conflict, No, "The folder to write into is not empty";
        FileExists = "file_exists", Conflict, No, "The file exists, and is not a backup";
        InvalidBackup = "invalid_backup", Refused, No, "The backup is damaged";
        HeadNotFound = "head_not_found", Conflict, No, "The log lacks the commit with that hash";
        ClusterNode = "cluster_node", Conflict, No, "The folder belongs to a cluster";
        AmbiguousName = "ambiguous_name", Conflict, No, "Several tokens have the name";
        NoPrompt = "no_prompt", Refused, No, "The file holds no prompt";
        NoPrompts = "no_prompts", Refused, No, "The folder holds no prompt file";
        SeveralPrompts = "several_prompts", Refused, No, "The file holds more than one prompt";
        InvalidCase = "invalid_case", Refused, No, "A test case cannot be read";
        Drift = "drift", Conflict, No, "The registry differs from the files";
        NeedsApproval = "needs_approval", Conflict, No, "There is nothing to wait for until a proposal is approved";
        ConsumersBehind = "consumers_behind", Unavailable, Yes, "Some consumers do not have the change yet";
        IncompleteExport = "incomplete_export", Unavailable, Yes, "The export broke off";
        ImportFailed = "import_failed", Unavailable, Yes, "Langfuse refused a request";
        NotMoved = "not_moved", Refused, No, "An imported label awaits approval";
        McpFailed = "mcp_failed", Unavailable, No, "The MCP session failed";
    }
}

impl From<String> for Code {
    fn from(text: String) -> Self {
        let known = Self::TABLE.iter().find(|row| row.code.as_str() == text);
        known.map_or_else(|| Self::Unknown(text.into()), |row| row.code.clone())
    }
}

impl From<Code> for String {
    fn from(code: Code) -> Self {
        code.as_str().into()
    }
}

impl Deref for Code {
    type Target = str;

    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl PartialEq<&str> for Code {
    fn eq(&self, text: &&str) -> bool {
        self.as_str() == *text
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
