/* Reads the rows of the key at hand from a maintained monitor's sources. */
#pragma once

#include "pg/live/repair/applier.h"

typedef struct KeySource {
    Applier *applier;
    Selection selection; /* Its user sets the cuts before each read. */
    Keys key;
    int settings_level;
} KeySource;

/* `processes` are those that have rows for the key. */
typedef void (*KeyRowsUser)(void *context, RowReader *rows, SlotSet processes);

/* Takes the snapshot under which the step reads. It must be closed before the key is left. */
void key_source_open(KeySource *source, Applier *applier);
/* Hands on the selected rows in order of time, in as many pieces as temp_file_limit demands. */
void key_source_read(KeySource *source, KeyRowsUser use, void *context);
void key_source_close(const KeySource *source);
