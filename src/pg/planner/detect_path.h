/* Has the planner use detect_node.h. */
#pragma once

void detect_path_install(void);
