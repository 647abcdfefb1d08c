
-- Detection. STABLE, so that the spec and all its sources are read under one snapshot.

CALL predrel._declare(
    'predrel.detect(spec text, mode text DEFAULT NULL, since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL,
                    keys text[] DEFAULT NULL, as_of timestamptz DEFAULT NULL, maybe boolean DEFAULT false,
                    max_solutions bigint DEFAULT NULL)',
    'TABLE (key text, span intervalts, spans intervalts[], ids text[], verdict predrel.verdict)',
    'predrel_detect', 'the solutions of a stored spec', 'STABLE');
CALL predrel._declare(
    'predrel.match(pattern text, query text, mode text DEFAULT ''all'', options jsonb DEFAULT NULL,
                   as_of timestamptz DEFAULT NULL, maybe boolean DEFAULT false, max_solutions bigint DEFAULT NULL)',
    'TABLE (key text, span intervalts, spans intervalts[], ids text[], verdict predrel.verdict)',
    'predrel_match', 'the solutions of a pattern in the rows of a query', 'STABLE');
CALL predrel._declare('predrel.intervals(spec text, process text)', 'TABLE (key text, span intervalts, id text)',
    'predrel_intervals', 'the intervals that one process makes of its rows', 'STABLE');
CALL predrel._declare('predrel.validate(spec text)', 'void', 'predrel_validate',
    'raises an error if the spec cannot be detected, or can never hold', 'STABLE');
-- Users' views call this, so it must stay.
CALL predrel._declare('predrel._slot(spec text, process text, mention integer)', 'integer', 'predrel_slot',
    'the place in spans and ids of one slot of a process', 'STABLE STRICT');
CALL predrel._declare('predrel.create_view(spec text, view_name text)', 'regclass', 'predrel_create_view',
    'creates a view of the solutions, with a column for each slot', 'VOLATILE');
CALL predrel._declare('predrel.explain(spec text)', 'TABLE (topic text, subject text, finding text, count bigint)',
    'predrel_explain', 'what a spec means, and what became of its rows in a real run', 'STABLE');
CALL predrel._declare(
    'predrel.timeline(spec text, since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL,
                      key text DEFAULT NULL, format text DEFAULT ''text'')',
    'text', 'predrel_timeline', 'draws the intervals and solutions, as text or svg', 'STABLE');

CALL predrel._declare('predrel._progress()', 'TABLE (pid integer, phase text, rows_read bigint, solutions bigint)',
    'progress_list', 'implements predrel.progress', 'VOLATILE');
CREATE VIEW predrel.progress AS SELECT * FROM predrel._progress();
COMMENT ON VIEW predrel.progress IS 'the detections that are running now';
