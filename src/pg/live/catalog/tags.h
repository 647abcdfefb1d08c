/*
 * In a long table, each rule takes only the rows of a few tags. A monitor stores those in its row,
 * so that a writer finds the monitors of a row without compiling any of the others.
 */
#pragma once

#include "pg/live/catalog/monitor.h"

/* Sets predrel._monitor.tags. For each process, that has null, or its column and the values. */
void tags_store(const Monitor *monitor);
