/* Cuts off a search in which slots of one process outnumber its intervals. */
#pragma once

#include "core/detect/search_state.h"

/* False if the step's crowd certainly cannot get an interval each. */
bool crowd_can_be_seated(Search *search, const Step *step);
