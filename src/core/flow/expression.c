#include "core/flow/expression.h"

#include "core/base/decimal.h"

/* In a program NaN stands for NULL, so it gives up on any number that is not finite. */
static inline bool combine(const Instruction *step, double *a, double b)
{
    const double left = *a;
    switch (step->operation) {
    case ADD:
        *a = left + b;
        break;
    case SUBTRACT:
        *a = left - b;
        break;
    case MULTIPLY:
        *a = left * b;
        return !isinf(*a) && (*a != 0 || left == 0 || b == 0);
    case DIVIDE:
        *a = b == 0 ? NAN : left / b;
        return !isinf(*a) && (*a != 0 || left == 0);
    case ADD_DECIMALS:
        return decimal_add(left, b, a) || isnan(*a);
    case COMPARE:
        *a =
            isunordered(left, b) ? NAN : (double)(step->argument >> ((left >= b) + (left > b)) & 1);
        break;
    case LOGICAL_AND:
        *a = left == 0 || b == 0 ? 0 : left * b;
        break;
    default:
        *a = left == 1 || b == 1 ? 1 : left + b;
    }
    return !isinf(*a);
}

/* False if the host must decide. */
static inline bool run_program(const Expression *expression, const Scalar *leaves, double *result)
{
    double stack[MAX_PROGRAM_DEPTH + 1];
    double top = 0;
    int depth = 0;
    FOR_EACH (step, expression->program) {
        switch (step->operation) {
        case PUSH_CONSTANT:
            stack[depth++] = top;
            top = step->constant;
            break;
        case PUSH_NUMBER:
        case PUSH_INTEGER: {
            const Scalar *leaf = &leaves[step->argument];
            bool is_number = step->operation == PUSH_NUMBER;
            stack[depth++] = top;
            top = leaf->is_null ? NAN : is_number ? word_as_number(leaf->word) : (double)leaf->word;
            if (!leaf->is_null && !(fabs(top) < (is_number ? INFINITY : SMALL_LIMIT)))
                return false;
            break;
        }
        case NEGATE:
            top = -top;
            break;
        case TAKE_ABSOLUTE:
            top = fabs(top);
            break;
        case REQUIRE_SMALL:
            if (fabs(top) >= SMALL_LIMIT)
                return false;
            /* Integers have no negative zero. */
            top += 0.0;
            break;
        case ROUND_DECIMAL:
            top = decimal_round(top, top);
            break;
        case TEST_NULL:
            top = isnan(top) ? 1 : 0;
            break;
        case LOGICAL_NOT:
            top = 1 - top;
            break;
        default: {
            double right = top;
            ASSERT(depth > 1);
            top = depth > 0 ? stack[--depth] : 0;
            if (!combine(step, &top, right))
                return false;
        }
        }
    }
    *result = top;
    return depth == 1;
}

Scalar expression_evaluate(const Expression *expression, Evaluator *evaluator, const Scalar *leaves,
                           Moment at, bool is_tolerant)
{
    double result;
    if (!run_program(expression, leaves, &result))
        return evaluator->evaluate(evaluator, expression, leaves, at, is_tolerant);
    return isnan(result)                       ? SCALAR_NULL
           : expression->kind == SCALAR_NUMBER ? scalar_of_number(result)
                                               : scalar_of_integer((int64_t)result);
}
