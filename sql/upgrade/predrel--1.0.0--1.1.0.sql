\echo Use "ALTER EXTENSION predrel UPDATE" to load this file. \quit
