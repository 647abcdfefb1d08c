/* An allen literal is refused, or prints as text that reads back the same. */
#include "input.h"
#include "core/time/allen.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Allen set;
    Allen again;
    if (!allen_parse(input_text(data, size), &set)) {
        CHECK(!(set & ~ALLEN_ANY));
        CHECK(!allen_parse(allen_print(set), &again) && again == set);
        CHECK(!allen_parse(allen_print_briefly(set), &again) && again == set);
    }
    host_reset();
    return 0;
}
