
-- Privileges

DO $$
BEGIN
    PERFORM predrel._revoke_defaults('SCHEMA', nspname, nspacl)
    FROM pg_namespace WHERE nspname IN ('predrel', 'predrel_live');
    PERFORM predrel._revoke_defaults('TABLE', oid::regclass::text, relacl)
    FROM pg_class WHERE relnamespace = 'predrel'::regnamespace;
    PERFORM predrel._revoke_defaults('FUNCTION', oid::regprocedure::text, proacl)
    FROM pg_proc WHERE pronamespace = 'predrel'::regnamespace AND proname IN ('start_worker', 'stop_worker');
END $$;

GRANT USAGE ON SCHEMA predrel, predrel_live TO PUBLIC;
REVOKE ALL ON predrel._spec, predrel._process, predrel._relation, predrel._monitor FROM PUBLIC;
GRANT SELECT, INSERT, UPDATE, DELETE ON predrel.spec, predrel.process, predrel.relation TO PUBLIC;
GRANT SELECT, USAGE ON predrel.process_ordinal_seq TO PUBLIC;
GRANT SELECT ON predrel.progress, predrel.missed, predrel.status, predrel.trusted_owner, predrel._caller,
    predrel._monitor_id_seq, predrel._dismissal, predrel._known_key, predrel._readable_monitor,
    predrel._journal, predrel.alarms TO PUBLIC;
GRANT SELECT (spec) ON predrel._monitor TO PUBLIC;

-- pg_dump reads these tables with the rights of the role that runs it. The database's owner must be able to dump it.
DO $$
BEGIN
    EXECUTE format('GRANT SELECT ON %s TO pg_database_owner', array_to_string(extconfig::regclass[], ', '))
    FROM pg_extension WHERE extname = 'predrel';
END $$;

REVOKE EXECUTE ON FUNCTION predrel.start_worker, predrel.stop_worker, predrel._forget_dropped_sources,
    predrel._claim_spec, predrel._add_live_table, predrel._add_live_view, predrel._drop_triggers,
    predrel._drop_stray_triggers, predrel._place_triggers, predrel._stop_writers, predrel._add_monitor,
    predrel._remove_monitor, predrel._renew_monitor, predrel._clear_missed, predrel._note_edit, predrel._note_restore,
    predrel._revoke_defaults, predrel._place_live_view, predrel._clear_covered, predrel._set_maintenance,
    predrel._fit_live_table, predrel._place_guards, predrel._drop_guards, predrel._cure_miss, predrel._prune,
    predrel._fire_always, predrel._arm_chunks, predrel._review_chunks, predrel._lose_chunk, predrel._drop_trigger,
    predrel._guard_name, predrel._index_live_table, predrel._run_as, predrel._update_live_table, predrel._lock_if_free,
    predrel._make_keys_due, predrel._note_dropped, predrel._add_to_old_mark, predrel._forget_sleep,
    predrel._forget_groups, predrel._announce, predrel._publish, predrel._release, predrel._lock_takers,
    predrel._prune_journal, predrel._take, predrel._acknowledge, predrel._end_shelves, predrel._shelve,
    predrel._adopt_alarms
FROM PUBLIC;
