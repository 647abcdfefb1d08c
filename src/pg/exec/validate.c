#include "pg/exec/validate.h"

#include "pg/rows/evaluator.h"
#include "pg/scan/scan.h"

typedef struct Validation {
    const Spec *spec;
    const Binding *binding;
} Validation;

static void bind_and_plan(void *context)
{
    Validation *validation = context;
    const Binding *binding = validation->binding = binding_new(validation->spec);
    Selection selection = selection_of_all(binding);
    binding_check_access(binding);
    FOR_EACH (source, binding->sources)
        source_scan_plan(binding, source, &selection);
    if (validation->spec->flow)
        evaluator_check_rights(validation->spec);
}

const Binding *spec_validate(const Spec *spec)
{
    Validation validation = {spec};
    const PatternPlan *plan = plan_compile(spec->pattern);
    spec_run(spec, bind_and_plan, &validation);
    if (plan->clash)
        RAISE(FAULT_INVALID, psprintf("spec \"%s\" can never hold", spec->name),
              .detail = plan->clash, .hint = "Loosen or remove one of these.");
    return validation.binding;
}
