/* dblink passes on a shard's rows and errors, but not its warnings. So the shard returns those as
 * rows. */
#include "pg/remote/report.h"

#include "catalog/pg_type.h"
#include "utils/guc.h"

#include "pg/common/result.h"
#include "pg/types/arguments.h"

typedef struct Relay {
    FunctionCallInfo call;
    emit_log_hook_type next_hook;
    int logged_from;
} Relay;

static Relay relay;

static void keep_message(ErrorData *message)
{
    if (message->elevel == NOTICE || message->elevel == WARNING) {
        const char *texts[] = {message->elevel == NOTICE ? "notice" : "warning", message->message,
                               message->detail, message->hint};
        Datum parts[lengthof(texts)];
        for (size_t i = 0; i < lengthof(texts); i++)
            parts[i] = CStringGetTextDatum(texts[i] ? texts[i] : "");
        RESULT_PUT(relay.call, NULL_COLUMN, NULL_COLUMN, NULL_COLUMN,
                   {PointerGetDatum(
                       construct_array(parts, lengthof(parts), TEXTOID, -1, false, TYPALIGN_INT))});
        message->output_to_server = message->elevel >= relay.logged_from;
    }
    if (relay.next_hook && message->output_to_server)
        relay.next_hook(message);
}

SQL_FUNCTION(predrel_relay)
{
    const char *call = PG_GETARG_STRING(0);
    if (emit_log_hook == keep_message)
        elog(ERROR, "predrel._relay cannot be nested");
    InitMaterializedSRF(fcinfo, 0);
    relay = (Relay){fcinfo, emit_log_hook, log_min_messages};
    SPI_connect();
    PG_TRY();
    {
        /* The hook sees only what would be logged. */
        log_min_messages = log_min_messages == LOG ? NOTICE : Min(log_min_messages, NOTICE);
        emit_log_hook = keep_message;
        spi_check(SPI_execute(psprintf("SELECT (%s)::pg_catalog.text", call), false, 0));
    }
    PG_FINALLY();
    {
        emit_log_hook = relay.next_hook;
        log_min_messages = relay.logged_from;
    }
    PG_END_TRY();
    if (SPI_tuptable && SPI_processed > 0)
        RESULT_PUT(fcinfo,
                   nullable_text(SPI_getvalue(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1)));
    SPI_finish();
    return (Datum)0;
}
