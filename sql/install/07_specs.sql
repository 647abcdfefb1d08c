
-- From here on nothing is created in the extension's schema, so nothing need be looked for there.
SET LOCAL search_path = pg_catalog, pg_temp;

-- Specs. Users read and edit these tables through the views of the next part. They have no foreign keys, which a
-- parallel restore would trip over.

CREATE FUNCTION predrel._search_path() RETURNS text LANGUAGE sql STABLE PARALLEL RESTRICTED
RETURN (SELECT coalesce(pg_catalog.string_agg(pg_catalog.quote_ident(name), ', ' ORDER BY place), '')
        FROM pg_catalog.unnest(current_schemas(false)) WITH ORDINALITY s(name, place)
            WHERE NOT pg_catalog.starts_with(name::text, 'pg_temp_'));
COMMENT ON FUNCTION predrel._search_path IS 'the search path, with "$user" resolved';

CREATE TABLE predrel._spec (
    name text CONSTRAINT spec_pkey PRIMARY KEY
        CONSTRAINT name_has_1_to_63_bytes CHECK (octet_length(name) BETWEEN 1 AND 63),
    pattern text,
    mode text NOT NULL DEFAULT 'all' CONSTRAINT mode_is_all_first_or_each
        CHECK (lower(mode) IN ('all', 'first', 'each')),
    within interval,
    owner regrole NOT NULL DEFAULT to_regrole(pg_catalog.quote_ident(current_user)),
    search_path text NOT NULL DEFAULT predrel._search_path(),
    time_zone text NOT NULL DEFAULT current_setting('TimeZone'),
    date_style text NOT NULL DEFAULT pg_catalog.concat('ISO, ',
        pg_catalog.split_part(current_setting('DateStyle'), ', ', 2)),
    servers text[] CONSTRAINT servers_are_listed CHECK (cardinality(servers) > 0),
    layout text CONSTRAINT layout_is_key_split_or_citus CHECK (layout IN ('key', 'split', 'citus')),
    description text,
    CONSTRAINT servers_come_with_a_layout CHECK ((servers IS NULL) = (layout IS NULL OR layout = 'citus'))
);
COMMENT ON TABLE predrel._spec IS 'implements predrel.spec';

CREATE SEQUENCE predrel.process_ordinal_seq;
CREATE TABLE predrel._process (
    spec text NOT NULL,
    name text NOT NULL CONSTRAINT name_is_not_empty CHECK (name <> ''),
    source regclass,
    ordinal bigint NOT NULL DEFAULT nextval('predrel.process_ordinal_seq'),
    stamp text,
    finish text,
    filter text,
    holds text,
    key text,
    id text,
    releases text,
    max_silence interval,
    merge_gap interval,
    min_count bigint,
    min_duration interval,
    max_duration interval,
    sampled boolean NOT NULL DEFAULT false,
    clock_error interval,
    absent boolean NOT NULL DEFAULT false,
    dropped_source text,
    value text,
    formula text,
    split_by text,
    shift_start interval,
    shift_end interval,
    measures jsonb,
    keep_if text,
    cooldown interval,
    optional boolean,
    interpolation text,
    description text,
    CONSTRAINT process_pkey PRIMARY KEY (spec, name),
    CONSTRAINT source_is_given CHECK (source IS NOT NULL OR dropped_source IS NOT NULL OR formula IS NOT NULL),
    CONSTRAINT stamp_is_given CHECK (stamp IS NOT NULL OR formula IS NOT NULL OR value IS NOT NULL)
);
COMMENT ON TABLE predrel._process IS 'implements predrel.process';
ALTER SEQUENCE predrel.process_ordinal_seq OWNED BY predrel._process.ordinal;
COMMENT ON SEQUENCE predrel.process_ordinal_seq IS 'keeps processes in the order of their insertion';

CREATE TABLE predrel._relation (
    spec text NOT NULL,
    a text NOT NULL,
    relations @extschema@.allen NOT NULL DEFAULT 'any',
    b text NOT NULL,
    min_gap interval,
    max_gap interval,
    min_overlap interval,
    max_overlap interval,
    min_lag interval,
    max_lag interval,
    tolerance interval,
    pick text CONSTRAINT pick_is_first_or_last CHECK (lower(pick) IN ('first', 'last')),
    condition text
);
CREATE INDEX relation_spec_idx ON predrel._relation (spec);
-- It has no key, and would refuse updates and deletes under a publication for all tables.
ALTER TABLE predrel._relation REPLICA IDENTITY FULL;
COMMENT ON TABLE predrel._relation IS 'implements predrel.relation';

SELECT pg_catalog.pg_extension_config_dump('predrel._spec', '');
SELECT pg_catalog.pg_extension_config_dump('predrel._process', '');
SELECT pg_catalog.pg_extension_config_dump('predrel.process_ordinal_seq', '');
SELECT pg_catalog.pg_extension_config_dump('predrel._relation', '');
