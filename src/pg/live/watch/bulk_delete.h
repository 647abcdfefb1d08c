/*
 * TimescaleDB deletes compressed rows in whole batches, unless the table has a row trigger. Then it
 * decompresses them, and fails past a limit. A monitor must fail no write, so it lifts that limit.
 *
 * The limit is tested before any trigger fires, so the library must be loaded by then. For that,
 * predrel._arm_chunks gives the hypertable a statistics object that calls predrel._load_library.
 */
#pragma once

void bulk_delete_install(void);
