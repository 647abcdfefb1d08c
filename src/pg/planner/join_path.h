/* Offers the planner a sweep join wherever a condition keeps the two sides close in time. */
#pragma once

void join_path_install(void);
