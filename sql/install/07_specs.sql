
-- Specs. The tables have no foreign keys, which a parallel restore would trip over.

CREATE FUNCTION predrel._search_path() RETURNS text LANGUAGE sql STABLE PARALLEL RESTRICTED
RETURN (SELECT coalesce(pg_catalog.string_agg(pg_catalog.quote_ident(name), ', ' ORDER BY place), '')
        FROM pg_catalog.unnest(current_schemas(false)) WITH ORDINALITY s(name, place)
            WHERE NOT pg_catalog.starts_with(name::text, 'pg_temp_'));
COMMENT ON FUNCTION predrel._search_path IS 'the search path, with "$user" resolved';

CREATE TABLE predrel.spec (
    name text PRIMARY KEY CONSTRAINT name_has_1_to_63_bytes CHECK (octet_length(name) BETWEEN 1 AND 63),
    pattern text,
    mode text NOT NULL DEFAULT 'all' CONSTRAINT mode_is_all_first_or_each
        CHECK (lower(mode) IN ('all', 'first', 'each')),
    within interval,
    owner regrole NOT NULL DEFAULT to_regrole(pg_catalog.quote_ident(current_user)),
    search_path text NOT NULL DEFAULT predrel._search_path(),
    time_zone text NOT NULL DEFAULT current_setting('TimeZone'),
    date_style text NOT NULL DEFAULT pg_catalog.concat('ISO, ',
        pg_catalog.split_part(current_setting('DateStyle'), ', ', 2))
);
COMMENT ON TABLE predrel.spec IS 'a stored pattern, and the settings that its expressions run under';

CREATE TABLE predrel.process (
    spec text NOT NULL,
    name text NOT NULL CONSTRAINT name_is_not_empty CHECK (name <> ''),
    source regclass,
    ordinal bigserial,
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
    PRIMARY KEY (spec, name),
    CONSTRAINT source_is_given CHECK (source IS NOT NULL OR dropped_source IS NOT NULL OR formula IS NOT NULL),
    CONSTRAINT stamp_is_given CHECK (stamp IS NOT NULL OR formula IS NOT NULL)
);
COMMENT ON TABLE predrel.process IS 'one stream of a spec: intervals or a signal, from a source or a formula';
COMMENT ON SEQUENCE predrel.process_ordinal_seq IS 'keeps processes in the order of their insertion';

CREATE TABLE predrel.relation (
    spec text NOT NULL,
    a text NOT NULL,
    relations allen NOT NULL DEFAULT 'any',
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
CREATE INDEX relation_spec_idx ON predrel.relation (spec);
-- It has no key, and would refuse updates and deletes under a publication for all tables.
ALTER TABLE predrel.relation REPLICA IDENTITY FULL;
COMMENT ON TABLE predrel.relation IS 'one clause of a spec: process a stands in one of the relations to process b';

SELECT pg_catalog.pg_extension_config_dump('predrel.spec', '');
SELECT pg_catalog.pg_extension_config_dump('predrel.process', '');
SELECT pg_catalog.pg_extension_config_dump('predrel.process_ordinal_seq', '');
SELECT pg_catalog.pg_extension_config_dump('predrel.relation', '');

CREATE FUNCTION predrel._definition(spec_name text) RETURNS jsonb LANGUAGE plpgsql STABLE PARALLEL SAFE
SET search_path = pg_catalog, pg_temp SET intervalstyle = iso_8601 AS $$
BEGIN
    RETURN (SELECT jsonb_strip_nulls(to_jsonb(s) - '{name,owner}'::text[] || jsonb_build_object(
                'processes', (SELECT jsonb_agg(to_jsonb(p) - '{spec,ordinal}'::text[] || jsonb_build_object('source',
                    p.source::oid) ORDER BY p.ordinal, p.name COLLATE "C")
                              FROM predrel.process p WHERE p.spec = s.name),
                'relations', (SELECT jsonb_agg(to_jsonb(r) - 'spec' ORDER BY r.a COLLATE "C", r.b COLLATE "C",
                    r::text COLLATE "C")
                              FROM predrel.relation r WHERE r.spec = s.name)))
            FROM predrel.spec s WHERE s.name = spec_name);
END $$;
COMMENT ON FUNCTION predrel._definition IS 'all rows of a spec, as one value';
