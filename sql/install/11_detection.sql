
-- Detection. STABLE, so that the spec and all its sources are read under one snapshot.

-- It has the planner load the library, which then puts its own plan node in a function's place.
CREATE FUNCTION predrel._detect_support(internal) RETURNS internal
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'detect_support';
COMMENT ON FUNCTION predrel._detect_support IS 'for the planner';
CREATE FUNCTION predrel.detect(spec text, mode text DEFAULT NULL, since timestamptz DEFAULT NULL,
                               until timestamptz DEFAULT NULL, keys text[] DEFAULT NULL, as_of timestamptz DEFAULT NULL,
                               maybe boolean DEFAULT false, max_solutions bigint DEFAULT NULL,
                               ended boolean DEFAULT NULL, options jsonb DEFAULT NULL)
RETURNS TABLE (key text, span @extschema@.intervalts, spans @extschema@.intervalts[], ids text[],
               verdict predrel.verdict)
LANGUAGE c STABLE SUPPORT predrel._detect_support AS 'MODULE_PATHNAME', 'predrel_detect';
COMMENT ON FUNCTION predrel.detect IS 'the solutions of a stored spec';
CREATE FUNCTION predrel.match(pattern text, query text, mode text DEFAULT 'all', options jsonb DEFAULT NULL,
                              as_of timestamptz DEFAULT NULL, maybe boolean DEFAULT false,
                              max_solutions bigint DEFAULT NULL, ended boolean DEFAULT NULL)
RETURNS TABLE (key text, span @extschema@.intervalts, spans @extschema@.intervalts[], ids text[],
               verdict predrel.verdict)
LANGUAGE c STABLE SUPPORT predrel._detect_support AS 'MODULE_PATHNAME', 'predrel_match';
COMMENT ON FUNCTION predrel.match IS 'the solutions of a pattern in the rows of a query';
CREATE FUNCTION predrel.episodes(spec text, since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL,
                                 keys text[] DEFAULT NULL, process text DEFAULT NULL, mode text DEFAULT NULL,
                                 as_of timestamptz DEFAULT NULL, maybe boolean DEFAULT false,
                                 max_solutions bigint DEFAULT NULL, ended boolean DEFAULT NULL,
                                 options jsonb DEFAULT NULL)
RETURNS TABLE (key text, start timestamptz, finish timestamptz, slots jsonb, span @extschema@.intervalts,
               spans @extschema@.intervalts[], ids text[], verdict predrel.verdict)
LANGUAGE c STABLE SUPPORT predrel._detect_support AS 'MODULE_PATHNAME', 'predrel_episodes';
COMMENT ON FUNCTION predrel.episodes IS 'the solutions of a stored spec, with their values and measures';
CREATE FUNCTION predrel.match_episodes(pattern text, query text, mode text DEFAULT 'all', options jsonb DEFAULT NULL,
                                       as_of timestamptz DEFAULT NULL, maybe boolean DEFAULT false,
                                       max_solutions bigint DEFAULT NULL, ended boolean DEFAULT NULL)
RETURNS TABLE (key text, start timestamptz, finish timestamptz, slots jsonb, span @extschema@.intervalts,
               spans @extschema@.intervalts[], ids text[], verdict predrel.verdict)
LANGUAGE c STABLE SUPPORT predrel._detect_support AS 'MODULE_PATHNAME', 'predrel_match_episodes';
COMMENT ON FUNCTION predrel.match_episodes IS 'the same as predrel.episodes, for a pattern and a query';
CREATE FUNCTION predrel.intervals(spec text, process text)
RETURNS TABLE (key text, span @extschema@.intervalts, id text)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'predrel_intervals';
COMMENT ON FUNCTION predrel.intervals IS 'the intervals that one process makes of its rows';
CREATE FUNCTION predrel.validate(spec text) RETURNS void LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'predrel_validate';
COMMENT ON FUNCTION predrel.validate IS 'raises an error if the spec cannot be detected, or can never hold';
-- Users' views call these two, so they must stay.
CREATE FUNCTION predrel._slot(spec text, process text, mention integer) RETURNS integer
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'predrel_slot';
COMMENT ON FUNCTION predrel._slot IS 'the place in spans and ids of one slot of a process';
CREATE FUNCTION predrel._field(spec text, process text, mention integer, field text) RETURNS text[]
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'predrel_field';
COMMENT ON FUNCTION predrel._field IS 'the path in slots to the value or a measure of one slot of a process';
CREATE FUNCTION predrel.create_view(spec text, view_name text, live boolean DEFAULT false) RETURNS regclass
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'predrel_create_view';
COMMENT ON FUNCTION predrel.create_view IS 'creates a view of the solutions, with a column for each slot';
CREATE FUNCTION predrel.explain(spec text) RETURNS TABLE (topic text, subject text, finding text, count bigint)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'predrel_explain';
COMMENT ON FUNCTION predrel.explain IS 'what a spec means, and what became of its rows in a real run';
CREATE FUNCTION predrel.timeline(spec text, since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL,
                                 key text DEFAULT NULL, format text DEFAULT 'text') RETURNS text
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'predrel_timeline';
COMMENT ON FUNCTION predrel.timeline IS 'draws the intervals and solutions, as text or svg';
CREATE FUNCTION predrel.samples(spec text, process text, since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL,
                                keys text[] DEFAULT NULL, as_of timestamptz DEFAULT NULL)
RETURNS TABLE (key text, at timestamptz, value float8) LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'predrel_samples';
COMMENT ON FUNCTION predrel.samples IS 'the samples of a signal or a formula of numbers';

CREATE FUNCTION predrel.number(value text) RETURNS float8
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'predrel_number';
COMMENT ON FUNCTION predrel.number IS 'the number that a text says, or NaN if it says none';

CREATE FUNCTION predrel._progress() RETURNS TABLE (pid integer, phase text, rows_read bigint, solutions bigint)
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'progress_list';
COMMENT ON FUNCTION predrel._progress IS 'implements predrel.progress';
CREATE VIEW predrel.progress AS SELECT * FROM predrel._progress();
COMMENT ON VIEW predrel.progress IS 'the detections that are running now';
